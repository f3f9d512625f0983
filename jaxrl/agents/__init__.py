"""The built-in agents."""

from jaxrl.agents.afterstates import AfterstateLearner
from jaxrl.agents.bandit_learner import BanditLearner
from jaxrl.agents.ddpg import DDPG
from jaxrl.agents.dqn import DQN
from jaxrl.agents.linear import LinearQ, LinearSARSA
from jaxrl.agents.naf import NAF
from jaxrl.agents.nfq import NFQ
from jaxrl.agents.pqn import PQN
from jaxrl.agents.q_lambda import QLambda, SARSALambda
from jaxrl.agents.q_learning import SARSA, DoubleQLearning, ExpectedSARSA, QLearning
from jaxrl.agents.random import Random
from jaxrl.agents.td import TD
from jaxrl.agents.td_gammon import TDGammon
from jaxrl.core import Agent

REGISTRY: dict[str, type[Agent]] = {
    "afterstate": AfterstateLearner,
    "bandit-learner": BanditLearner,
    "ddpg": DDPG,
    "double-q-learning": DoubleQLearning,
    "dqn": DQN,
    "expected-sarsa": ExpectedSARSA,
    "linear-q": LinearQ,
    "linear-sarsa": LinearSARSA,
    "naf": NAF,
    "nfq": NFQ,
    "pqn": PQN,
    "q-lambda": QLambda,
    "q-learning": QLearning,
    "random": Random,
    "sarsa": SARSA,
    "sarsa-lambda": SARSALambda,
    "td": TD,
    "td-gammon": TDGammon,
}

__all__ = [
    "DDPG",
    "DQN",
    "NAF",
    "NFQ",
    "PQN",
    "REGISTRY",
    "SARSA",
    "TD",
    "AfterstateLearner",
    "BanditLearner",
    "DoubleQLearning",
    "ExpectedSARSA",
    "LinearQ",
    "LinearSARSA",
    "QLambda",
    "QLearning",
    "Random",
    "SARSALambda",
    "TDGammon",
]
