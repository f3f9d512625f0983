"""Tic-tac-toe against an imperfect opponent (Sutton and Barto, section 1.5)."""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.backend.indexing import gather
from jaxrl.core import Afterstate, Discrete, field
from jaxrl.envs.finite.base import FiniteEnv, Outcomes

PLAYING, WON, DRAWN, LOST = range(4)  # for X
_LINES = (0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)


class Positions(NamedTuple):
    """Every position that a game can reach, by number. The empty board is position 0.

    Attributes:
        boards: Each board as nine letters (X, O or a dot), row by row.
        result: The result for X, such as `WON` or `PLAYING`, `[positions]`.
        following: The position after a mark in each cell, `[positions, 9]`. It is the same position
            if the cell cannot be marked.
        ours: The cells that X may mark now, `[positions, 9]`.
        free: The cells that the player to move may mark, `[positions, 9]`.
        best: The free cells that are minimax-optimal for that player, `[positions, 9]`.
    """

    boards: list[str]
    result: Any
    following: Any
    ours: Any
    free: Any
    best: Any


@functools.cache
def positions() -> Positions:
    """Enumerates all positions, and solves the game by minimax."""
    boards, numbers = ["." * 9], {"." * 9: 0}
    results, following = [], []
    for board in boards:  # breadth-first search: the list grows during the loop
        lines = {board[a] + board[b] + board[c] for a, b, c in _LINES}
        result = WON if "XXX" in lines else LOST if "OOO" in lines else DRAWN * ("." not in board)
        mark = "X" if board.count(".") % 2 else "O"
        moved = [
            board[:x] + mark + board[x + 1 :] if board[x] == "." and result == PLAYING else board
            for x in range(9)
        ]
        for new in moved:
            if numbers.setdefault(new, len(boards)) == len(boards):
                boards.append(new)
        results.append(result)
        following.append([numbers[new] for new in moved])

    after, perfect = np.array(following, np.int32), np.array(results)
    free = after != np.arange(len(boards))[:, None]
    crosses = np.array([board.count(".") % 2 == 1 for board in boards])
    for number in np.flatnonzero(free.any(axis=1))[::-1]:
        perfect[number] = (min if crosses[number] else max)(perfect[after[number, free[number]]])
    best = free & (perfect[after] == perfect[:, None])
    ours = free & crosses[:, None]
    return Positions(boards, np.array(results, np.int32), after, ours, free, best)


class TicTacToe(FiniteEnv):
    """Play X, and move first, by marking one of the nine cells, which are numbered row by row.

    The observation is the number of the position. The reward is 1 for a win, 0 for a loss and
    draw_reward for a draw. An afterstate is the position before the opponent's reply.
    """

    time_limit: int = 5
    random_chance: float = field(
        0.5, ge=0, le=1, help="Probability that the opponent moves at random instead of optimally."
    )
    draw_reward: float = field(0.5, help="Reward for a draw.")

    action_space = Discrete(9)
    default_score = "return"

    @property
    def observation_space(self) -> Discrete:
        """One observation for each reachable position."""
        return Discrete(len(positions().boards))

    @property
    def afterstate_space(self) -> Discrete:
        """Afterstates are numbered like observations."""
        return self.observation_space

    @property
    def state_names(self) -> list[str]:
        """Each board as three rows, separated by slashes."""
        return [f"{x[:3]}/{x[3:6]}/{x[6:]}" for x in positions().boards]

    def mask(self, state: Array) -> Array:
        """Allows the free cells."""
        return gather(positions().ours, state)

    def afterstate(self, observation: Array, action: Array) -> Afterstate:
        """Returns the position after X's mark, with its reward if that ends the game."""
        position = gather(positions().following.ravel(), 9 * observation + action)
        return Afterstate(position, *self._result(position))

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        """Lists the opponent's nine replies. If the game is over, none changes the position."""
        known, (position, _, over) = positions(), self.afterstate(state, action)
        cells = (jnp.where(gather(x, position), 1.0, 0.0) for x in (known.best, known.free))
        perfect, random = (x / jnp.maximum(x.sum(), 1) for x in cells)
        probabilities = jnp.where(over, 1 / 9, perfect + self.random_chance * (random - perfect))
        replies = gather(known.following, position)
        return Outcomes(replies, probabilities, *self._result(replies))

    def _result(self, position: Array) -> tuple[Array, Array]:
        result = gather(positions().result, position)
        return jnp.where(result == DRAWN, self.draw_reward, result == WON), result != PLAYING
