"""The built-in agents."""

from jaxrl.agents.dqn import DQN
from jaxrl.agents.random import Random
from jaxrl.core import Agent

REGISTRY: dict[str, type[Agent]] = {
    "dqn": DQN,
    "random": Random,
}

__all__ = ["DQN", "REGISTRY", "Random"]
