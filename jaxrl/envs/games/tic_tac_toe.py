"""Tic-tac-toe against an imperfect opponent (Sutton and Barto, section 1.5)."""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.backend.indexing import gather
from jaxrl.core import Afterstate, Discrete, Score, field
from jaxrl.envs.finite.base import FiniteEnv, Outcomes

PLAYING, WON, DRAWN, LOST = range(4)  # for X
_LINES = (0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)


class Positions(NamedTuple):
    """Every position that a game can reach, by number. The empty board is 0."""

    boards: list[str]  # nine letters, row by row: X, O or .
    result: Any  # [positions]
    following: Any  # [positions, 9]: after a mark in that cell, or the same if it is not free
    ours: Any  # [positions, 9]: the cells that X may mark now
    free: Any  # [positions, 9]: the cells that either side may mark now
    best: Any  # [positions, 9]: those of them that keep the best result for that side


@functools.cache
def positions() -> Positions:
    boards, numbers = ["." * 9], {"." * 9: 0}
    results, following = [], []
    for board in boards:  # which grows meanwhile, a mark at a time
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
    return Positions(
        boards, np.array(results, np.int32), after, free & crosses[:, None], free, best
    )


class TicTacToe(FiniteEnv):
    """Play X, and move first, by marking one of the nine cells, which are numbered row by row.

    The observation numbers the position. A win pays 1, a loss 0 and a draw draw_reward. An
    afterstate is the position before the opponent's reply.
    """

    time_limit: int = 5
    random_chance: float = field(
        0.5, ge=0, le=1, help="Chance that the opponent moves at random, and not perfectly."
    )
    draw_reward: float = field(0.5, help="Paid for a draw.")

    action_space = Discrete(9)

    @property
    def observation_space(self) -> Discrete:
        return Discrete(len(positions().boards))

    @property
    def afterstate_space(self) -> Discrete:
        return self.observation_space

    @property
    def state_names(self) -> list[str]:
        return [f"{x[:3]}/{x[3:6]}/{x[6:]}" for x in positions().boards]

    @property
    def default_score(self) -> Score:
        return "return"

    def mask(self, state: Array) -> Array:
        return gather(positions().ours, state)

    def afterstate(self, observation: Array, action: Array) -> Afterstate:
        position = gather(positions().following.ravel(), 9 * observation + action)
        return Afterstate(position, *self._result(position))

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        """One for each reply. Where the game is over, all nine leave the position as it is."""
        known, (position, _, over) = positions(), self.afterstate(state, action)
        cells = (jnp.where(gather(x, position), 1.0, 0.0) for x in (known.best, known.free))
        perfect, random = (x / jnp.maximum(x.sum(), 1) for x in cells)
        chances = jnp.where(over, 1 / 9, perfect + self.random_chance * (random - perfect))
        replies = gather(known.following, position)
        return Outcomes(replies, chances, *self._result(replies))

    def _result(self, position: Array) -> tuple[Array, Array]:
        result = gather(positions().result, position)
        return jnp.where(result == DRAWN, self.draw_reward, result == WON), result != PLAYING
