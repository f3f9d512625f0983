"""The built-in agents."""

from jaxrl.agents.deep.continuous import DDPG, NAF
from jaxrl.agents.deep.dqn import DQN
from jaxrl.agents.deep.nfq import NFQ
from jaxrl.agents.deep.pqn import PQN
from jaxrl.agents.deep.td_gammon import TDGammon
from jaxrl.agents.linear.semi_gradient import LinearQ, LinearSARSA
from jaxrl.agents.random import Random
from jaxrl.agents.tabular.afterstates import AfterstateLearner
from jaxrl.agents.tabular.bandit_learner import BanditLearner
from jaxrl.agents.tabular.q_lambda import QLambda, SARSALambda
from jaxrl.agents.tabular.q_learning import SARSA, DoubleQLearning, ExpectedSARSA, QLearning
from jaxrl.agents.tabular.td import TD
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
