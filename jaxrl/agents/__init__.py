"""The built-in agents."""

from jaxrl.agents.bandit_learner import BanditLearner
from jaxrl.agents.dqn import DQN
from jaxrl.agents.q_lambda import QLambda, SARSALambda
from jaxrl.agents.q_learning import SARSA, DoubleQLearning, ExpectedSARSA, QLearning
from jaxrl.agents.random import Random
from jaxrl.agents.td import TD
from jaxrl.core import Agent

REGISTRY: dict[str, type[Agent]] = {
    "bandit-learner": BanditLearner,
    "double-q-learning": DoubleQLearning,
    "dqn": DQN,
    "expected-sarsa": ExpectedSARSA,
    "q-lambda": QLambda,
    "q-learning": QLearning,
    "random": Random,
    "sarsa": SARSA,
    "sarsa-lambda": SARSALambda,
    "td": TD,
}

__all__ = [
    "DQN",
    "REGISTRY",
    "SARSA",
    "TD",
    "BanditLearner",
    "DoubleQLearning",
    "ExpectedSARSA",
    "QLambda",
    "QLearning",
    "Random",
    "SARSALambda",
]
