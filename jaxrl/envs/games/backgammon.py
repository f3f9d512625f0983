"""Backgammon without the doubling cube. `backgammon_moves.py` has the rules of moving."""

from typing import Any, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxrl.core import Afterstate, Box, Discrete, Env, Outcome, field
from jaxrl.core.noise import Uniform
from jaxrl.envs.games.backgammon_moves import BAR, CHECKERS, MOST_PLAYS, Board, legal_plays, play

START = np.bincount([5] * 5 + [7] * 3 + [12] * 5 + [23] * 2, minlength=25).astype(np.int32)


class Position(NamedTuple):
    """As the side that is to move sees it."""

    board: Board
    high: Array
    low: Array
    again: Array  # whether these are the first two of a double's four moves


class Backgammon(Env):
    """Bear off all 15 checkers first, which pays 1. A gammon counts as a plain win.

    An action plays two dice, and numbers the legal plays; a double takes two actions. The
    observation has the checkers on the mover's points 1 to 24 and bar, the same for the other side
    as that counts them, both dice, and whether a double has two moves more. An afterstate is
    Tesauro's 198 numbers. The score is the share of games won against the opponent.
    """

    time_limit: int = 2000
    self_play: bool = field(True, help="Train on both sides, not against the opponent.")
    opponent: Literal["random", "heuristic"] = field(
        "random", help="Any legal play, or the best by a count of pips, points and blots."
    )

    observation_space = Box(0, [CHECKERS] * 50 + [6, 6, 1], dtype=np.int32)
    action_space = Discrete(MOST_PLAYS)
    afterstate_space = Box(0, np.inf, (198,))

    @property
    def takes_turns(self) -> bool:
        return self.self_play

    def for_evaluation(self) -> Self:
        return self.replace(self_play=False) if self.self_play else self

    @property
    def step_noise(self) -> Any:
        """A roll; and against the opponent, its two choices and the roll after them."""
        return Uniform(), None if self.self_play else Uniform((3,))

    @property
    def reset_noise(self) -> Any:
        return Uniform(), None if self.self_play else Uniform((3,))

    def reset(self, noise: Any) -> Position:
        # Each side throws one die and the higher begins, so the first roll is never a double.
        first, gap = jnp.divmod(jnp.int32(noise[0] * 30), 5)
        dice = first + 1, (first + gap + 1) % 6 + 1
        position = _rolled(Board(jnp.asarray(START), jnp.asarray(START)), *dice)
        if self.self_play:
            return position
        return optax.tree.where(dice[0] > dice[1], position, self._reply(position, noise[1])[0])

    def step(self, state: Position, action: Array, noise: Any) -> tuple[Position, Outcome]:
        state, won, passed = _advance(state, action, noise[0])
        if self.self_play:
            return state, Outcome(won, won, metrics={"cumulative_games": won}, passed=passed)
        replied, lost = self._reply(state, noise[1])
        ended = won | (passed & lost)
        state = optax.tree.where(passed, replied, state)
        return state, Outcome(won, ended, metrics={"cumulative_games": ended})

    def observe(self, state: Position) -> Array:
        return jnp.concatenate([*state.board, jnp.int32(jnp.stack(state[1:]))])

    def mask(self, state: Position) -> Array:
        return jnp.arange(MOST_PLAYS) < legal_plays(*state[:3]).total

    def afterstate(self, observation: Array, action: Array) -> Afterstate:
        board, (high, low, again) = Board(observation[:25], observation[25:50]), observation[50:]
        board, goes_on = played(Position(board, high, low, again > 0), action)
        won = ~board.own.any()
        return Afterstate(encode(board, goes_on), jnp.float32(won), won)

    def _reply(self, position: Position, noise: Array) -> tuple[Position, Array]:
        """The position after the opponent's whole turn, and whether it has won."""

        def act(carry: Any, draw: Array) -> tuple[Any, None]:
            position, won, passed = carry
            following = _advance(position, self._choice(position, draw), noise[2])
            return optax.tree.where(won | passed, carry, following), None

        flag = jnp.bool(False)
        position, won, _ = jax.lax.scan(act, (position, flag, flag), noise[:2])[0]
        turned = position._replace(board=Board(*position.board[::-1]))
        return optax.tree.where(won, turned, position), won

    def _choice(self, position: Position, draw: Array) -> Array:
        if self.opponent == "random":
            return jnp.int32(draw * legal_plays(*position[:3]).total)
        merits = jax.vmap(lambda x: _merit(played(position, x)[0]))(jnp.arange(MOST_PLAYS))
        return jnp.int32(jnp.argmax(jnp.where(self.mask(position), merits, -jnp.inf)))


def encode(board: Board, goes_on: Array) -> Array:
    """For each side, four numbers for each point and one each for the bar and for those borne off.

    The last two say whether the side that moved goes on with its double, or the other is to roll.
    """
    parts = []
    for side in jax.tree.map(jnp.float32, board):
        points = side[:BAR]
        parts += [points >= 1, points >= 2, points >= 3, jnp.maximum(points - 3, 0) / 2]
        parts += [side[BAR:] / 2, (CHECKERS - jnp.sum(side, keepdims=True)) / CHECKERS]
    return jnp.concatenate([*parts, goes_on[None], ~goes_on[None]], dtype=jnp.float32)


def _rolled(board: Board, first: Array, second: Array) -> Position:
    return Position(board, jnp.maximum(first, second), jnp.minimum(first, second), first == second)


def played(position: Position, action: Array) -> tuple[Board, Array]:
    """The board, and whether the same side moves again."""
    board, high, low, again = position
    board, both = play(board, legal_plays(board, high, low), high, low, action)
    return board, again & both


def _advance(position: Position, action: Array, draw: Array) -> tuple[Position, Array, Array]:
    """The next position, whether the mover has won, and whether the turn has passed."""
    board, goes_on = played(position, action)
    won = ~board.own.any()
    first, second = jnp.divmod(jnp.int32(draw * 36), 6)
    theirs = _rolled(Board(board.other, board.own), first + 1, second + 1)
    ours = position._replace(board=board, again=jnp.bool(False))
    return optax.tree.where(won | goes_on, ours, theirs), won, ~(won | goes_on)


def _merit(board: Board) -> Array:
    """In pips: the lead in the race, points that are held, and less for blots that can be hit."""
    own, other = board
    places = np.arange(25)
    exposed = places > 23 - jnp.max(jnp.where(other > 0, places, 0))
    held = (own > 1) * np.where(places < 7, 7, 3) - 6 * (own == 1)
    stragglers = own * np.where(places < 6, 2, 3)
    return jnp.sum((other - own) * (places + 1) + exposed * held - stragglers, dtype=jnp.float32)
