"""The built-in environments."""

from jaxrl.core import Env
from jaxrl.envs.acrobot import Acrobot
from jaxrl.envs.action_repeat import ActionRepeat
from jaxrl.envs.backgammon import Backgammon
from jaxrl.envs.bandit import Bandit, BernoulliBandit
from jaxrl.envs.cartpole import CartPole
from jaxrl.envs.catch import Catch
from jaxrl.envs.classic_maps import CliffWalking, FourRooms, FrozenLake, FrozenLake8x8, SixCells
from jaxrl.envs.finite import FiniteEnv, Outcomes
from jaxrl.envs.frame_stack import FrameStack
from jaxrl.envs.gridworld import GridWorld
from jaxrl.envs.inventory import Inventory
from jaxrl.envs.mountain_car import MountainCar
from jaxrl.envs.pendulum import Pendulum
from jaxrl.envs.random_walk import RandomWalk
from jaxrl.envs.recycling_robot import RecyclingRobot
from jaxrl.envs.table import Table
from jaxrl.envs.tic_tac_toe import TicTacToe
from jaxrl.envs.wrapper import Wrapper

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
