"""The built-in environments."""

from jaxrl.core import Env
from jaxrl.envs.control.acrobot import Acrobot
from jaxrl.envs.control.cartpole import CartPole
from jaxrl.envs.control.mountain_car import MountainCar
from jaxrl.envs.control.pendulum import Pendulum
from jaxrl.envs.finite.bandit import Bandit, BernoulliBandit
from jaxrl.envs.finite.base import FiniteEnv, Outcomes
from jaxrl.envs.finite.catch import Catch
from jaxrl.envs.finite.classic_maps import (
    CliffWalking,
    FourRooms,
    FrozenLake,
    FrozenLake8x8,
    SixCells,
)
from jaxrl.envs.finite.gridworld import GridWorld
from jaxrl.envs.finite.random_walk import RandomWalk
from jaxrl.envs.finite.recycling_robot import RecyclingRobot
from jaxrl.envs.finite.table import Table
from jaxrl.envs.games.backgammon import Backgammon
from jaxrl.envs.games.tic_tac_toe import TicTacToe
from jaxrl.envs.operations.inventory import Inventory
from jaxrl.envs.wrappers.action_repeat import ActionRepeat
from jaxrl.envs.wrappers.base import Wrapper
from jaxrl.envs.wrappers.frame_stack import FrameStack

REGISTRY: dict[str, type[Env]] = {
    "acrobot": Acrobot,
    "backgammon": Backgammon,
    "bandit": Bandit,
    "bernoulli-bandit": BernoulliBandit,
    "cartpole": CartPole,
    "catch": Catch,
    "cliff-walking": CliffWalking,
    "four-rooms": FourRooms,
    "frozenlake": FrozenLake,
    "frozenlake-8x8": FrozenLake8x8,
    "gridworld": GridWorld,
    "inventory": Inventory,
    "mountain-car": MountainCar,
    "pendulum": Pendulum,
    "random-walk": RandomWalk,
    "recycling-robot": RecyclingRobot,
    "six-cells": SixCells,
    "table": Table,
    "tic-tac-toe": TicTacToe,
}
WRAPPERS: dict[str, type[Wrapper]] = {"action-repeat": ActionRepeat, "frame-stack": FrameStack}

__all__ = [
    "REGISTRY",
    "WRAPPERS",
    "Acrobot",
    "ActionRepeat",
    "Backgammon",
    "Bandit",
    "BernoulliBandit",
    "CartPole",
    "Catch",
    "CliffWalking",
    "FiniteEnv",
    "FourRooms",
    "FrameStack",
    "FrozenLake",
    "FrozenLake8x8",
    "GridWorld",
    "Inventory",
    "MountainCar",
    "Outcomes",
    "Pendulum",
    "RandomWalk",
    "RecyclingRobot",
    "SixCells",
    "Table",
    "TicTacToe",
    "Wrapper",
]
