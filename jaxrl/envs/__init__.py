"""The built-in environments."""

from jaxrl.core import Env
from jaxrl.envs.bandit import Bandit, BernoulliBandit
from jaxrl.envs.cartpole import CartPole
from jaxrl.envs.classic_maps import CliffWalking, FourRooms, FrozenLake, FrozenLake8x8, SixCells
from jaxrl.envs.finite import FiniteEnv, Outcomes
from jaxrl.envs.gridworld import GridWorld
from jaxrl.envs.inventory import Inventory
from jaxrl.envs.random_walk import RandomWalk
from jaxrl.envs.recycling_robot import RecyclingRobot
from jaxrl.envs.table import Table

REGISTRY: dict[str, type[Env]] = {
    "bandit": Bandit,
    "bernoulli-bandit": BernoulliBandit,
    "cartpole": CartPole,
    "cliff-walking": CliffWalking,
    "four-rooms": FourRooms,
    "frozenlake": FrozenLake,
    "frozenlake-8x8": FrozenLake8x8,
    "gridworld": GridWorld,
    "inventory": Inventory,
    "random-walk": RandomWalk,
    "recycling-robot": RecyclingRobot,
    "six-cells": SixCells,
    "table": Table,
}

__all__ = [
    "REGISTRY",
    "Bandit",
    "BernoulliBandit",
    "CartPole",
    "CliffWalking",
    "FiniteEnv",
    "FourRooms",
    "FrozenLake",
    "FrozenLake8x8",
    "GridWorld",
    "Inventory",
    "Outcomes",
    "RandomWalk",
    "RecyclingRobot",
    "SixCells",
    "Table",
]
