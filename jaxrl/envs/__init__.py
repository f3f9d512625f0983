"""The built-in environments."""

from jaxrl.core import Env
from jaxrl.envs.bandit import Bandit
from jaxrl.envs.cartpole import CartPole
from jaxrl.envs.gridworld import GridWorld

REGISTRY: dict[str, type[Env]] = {
    "bandit": Bandit,
    "cartpole": CartPole,
    "gridworld": GridWorld,
}

__all__ = ["REGISTRY", "Bandit", "CartPole", "GridWorld"]
