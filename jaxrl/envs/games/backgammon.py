"""Backgammon without the doubling cube. `backgammon_moves.py` has the rules of moving."""

from typing import Any, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxrl.core import Afterstate, Box, Discrete, Env, Outcome, field
from jaxrl.core.noise import Uniform
from jaxrl.envs.games.backgammon_moves import BAR, CHECKERS, MAX_PLAYS, Board, legal_plays, play

START = np.bincount([5] * 5 + [7] * 3 + [12] * 5 + [23] * 2, minlength=25).astype(np.int32)


class Position(NamedTuple):
    """The state of a game, from the view of the player who is to move.

    Attributes:
        board: The checkers of both players.
        high: The larger die.
        low: The smaller die.
        again: Whether these are the first two of a double's four moves.
    """

    board: Board
    high: Array
    low: Array
    again: Array


class Backgammon(Env):
    """Bear off all 15 checkers first, for a reward of 1. A gammon counts as a plain win.

    An action is an index into the legal plays of two dice, so a double takes two actions. The
    observation holds the checkers on the mover's points 1 to 24 and bar, the same for the other
    player from that player's view, both dice, and whether a double has two more moves. An
    afterstate is Tesauro's encoding of 198 numbers. The score is the fraction of games won against
    the opponent.
    """

    time_limit: int = 2000
    self_play: bool = field(True, help="Train by self-play, not against the opponent.")
    opponent: Literal["random", "heuristic"] = field(
        "random", help="Plays at random, or greedily by a count of pips, points and blots."
    )

    observation_space = Box(0, [CHECKERS] * 50 + [6, 6, 1], dtype=np.int32)
    action_space = Discrete(MAX_PLAYS)
    afterstate_space = Box(0, np.inf, (198,))

    @property
    def takes_turns(self) -> bool:
        """In self-play, the agent plays both sides."""
        return self.self_play

    def for_evaluation(self) -> Self:
        """Replaces self-play with the fixed opponent."""
        return self.replace(self_play=False) if self.self_play else self

    @property
    def step_noise(self) -> Any:
        """One roll and, against the opponent, its two choices and the roll after them."""
        return Uniform(), None if self.self_play else Uniform((3,))

    reset_noise = step_noise

    def reset(self, noise: Any) -> Position:
        """Rolls for the opening move, and lets the opponent play it if the opponent begins."""
        # Each side throws one die and the higher begins, so the first roll is never a double.
        first, gap = jnp.divmod(jnp.int32(noise[0] * 30), 5)
        dice = first + 1, (first + gap + 1) % 6 + 1
        position = _rolled(Board(jnp.asarray(START), jnp.asarray(START)), *dice)
        if self.self_play:
            return position
        replied, _ = self._opponent_turn(position, noise[1])
        return optax.tree.where(dice[0] > dice[1], position, replied)

    def step(self, state: Position, action: Array, noise: Any) -> tuple[Position, Outcome]:
        """Plays two dice. Outside self-play, the opponent replies if the turn passes."""
        state, won, passed = _advance(state, action, noise[0])
        if self.self_play:
            return state, Outcome(won, won, metrics={"cumulative_games": won}, passed=passed)
        replied, lost = self._opponent_turn(state, noise[1])
        ended = won | (passed & lost)
        state = optax.tree.where(passed, replied, state)
        return state, Outcome(won, ended, metrics={"cumulative_games": ended})

    def observe(self, state: Position) -> Array:
        """Returns both sides of the board, the dice and the flag for a double, as 53 integers."""
        return jnp.concatenate([*state.board, jnp.int32(jnp.stack(state[1:]))])

    def mask(self, state: Position) -> Array:
        """Allows as many of the first actions as there are legal plays."""
        return jnp.arange(MAX_PLAYS) < legal_plays(*state[:3]).total

    def afterstate(self, observation: Array, action: Array) -> Afterstate:
        """Encodes the board after the play and before the next roll."""
        board, (high, low, again) = Board(observation[:25], observation[25:50]), observation[50:]
        board, moves_again = played(Position(board, high, low, again > 0), action)
        won = ~board.own.any()
        return Afterstate(encode(board, moves_again), jnp.float32(won), won)

    def _opponent_turn(self, position: Position, noise: Array) -> tuple[Position, Array]:
        """Returns the position after the opponent's whole turn, and whether it has won."""

        def act(carry: Any, draw: Array) -> tuple[Any, None]:
            position, won, passed = carry
            following = _advance(position, self._opponent_action(position, draw), noise[2])
            return optax.tree.where(won | passed, carry, following), None

        flag = jnp.bool(False)
        position, won, _ = jax.lax.scan(act, (position, flag, flag), noise[:2])[0]
        turned = position._replace(board=Board(*position.board[::-1]))
        return optax.tree.where(won, turned, position), won

    def _opponent_action(self, position: Position, draw: Array) -> Array:
        if self.opponent == "random":
            return jnp.int32(draw * legal_plays(*position[:3]).total)
        values = jax.vmap(lambda x: _heuristic(played(position, x)[0]))(jnp.arange(MAX_PLAYS))
        return jnp.int32(jnp.argmax(jnp.where(self.mask(position), values, -jnp.inf)))


def encode(board: Board, moves_again: Array) -> Array:
    """Encodes a board as Tesauro's 198 inputs.

    Each player has four inputs for each point, one for the bar and one for the checkers borne off.
    The last two inputs say whether the mover continues a double or the other player is to roll.

    Args:
        board: The board, from the view of the player who has just moved.
        moves_again: Whether that player continues a double, a boolean scalar.

    Returns:
        The inputs, `float32[198]`.
    """
    parts = []
    for side in jax.tree.map(jnp.float32, board):
        points = side[:BAR]
        parts += [points >= 1, points >= 2, points >= 3, jnp.maximum(points - 3, 0) / 2]
        parts += [side[BAR:] / 2, (CHECKERS - jnp.sum(side, keepdims=True)) / CHECKERS]
    return jnp.concatenate([*parts, moves_again[None], ~moves_again[None]], dtype=jnp.float32)


def _rolled(board: Board, first: Array, second: Array) -> Position:
    return Position(board, jnp.maximum(first, second), jnp.minimum(first, second), first == second)


def played(position: Position, action: Array) -> tuple[Board, Array]:
    """Returns the board after the play `action`, and whether the same player moves again."""
    board, high, low, again = position
    board, both = play(board, legal_plays(board, high, low), high, low, action)
    return board, again & both


def _advance(position: Position, action: Array, draw: Array) -> tuple[Position, Array, Array]:
    """Returns the next position, whether the mover has won, and whether the turn has passed."""
    board, moves_again = played(position, action)
    won = ~board.own.any()
    first, second = jnp.divmod(jnp.int32(draw * 36), 6)
    theirs = _rolled(Board(board.other, board.own), first + 1, second + 1)
    ours = position._replace(board=board, again=jnp.bool(False))
    return optax.tree.where(won | moves_again, ours, theirs), won, ~(won | moves_again)


def _heuristic(board: Board) -> Array:
    """Scores a board in pips: the lead in the race, plus points held, minus exposed blots."""
    own, other = board
    places = np.arange(25)
    exposed = places > 23 - jnp.max(jnp.where(other > 0, places, 0))
    held = (own > 1) * np.where(places < 7, 7, 3) - 6 * (own == 1)
    stragglers = own * np.where(places < 6, 2, 3)
    return jnp.sum((other - own) * (places + 1) + exposed * held - stragglers, dtype=jnp.float32)
