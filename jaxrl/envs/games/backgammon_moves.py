"""The legal plays of backgammon, for two dice.

Each player numbers the places by their distance from bearing off: places 0 to 23 are that player's
points 1 to 24, and place 24 is the bar. A checker moves to lower places, and is borne off below 0.
One player's place i is the other's place 23 - i. A set of places is stored as the bits of an
integer.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import population_count

from jaxrl.backend.indexing import gather

BAR, NOWHERE = 24, 25  # a die that cannot be played moves from NOWHERE
CHECKERS = 15
# Two dice can each move from at most 15 places, and 15 more plays need the smaller die first.
MAX_PLAYS = 240

_PLACES = np.arange(25, dtype=np.int32)
_POINTS = (1 << BAR) - 1
_FACING = (1 << 23) >> _PLACES  # the mover's bit for each of the other player's places


class Board(NamedTuple):
    """The number of checkers at each of the 25 places, for the mover and for the other player."""

    own: Array
    other: Array


class Plays(NamedTuple):
    """The legal plays in a fixed order, grouped by the place that the first die moves from.

    Row i holds the plays in which the larger die moves first, from place i, and row 25 + i those in
    which the smaller die does.

    Attributes:
        seconds: For each row, the set of places that the second die may then move from, `[50]`.
        ends: The cumulative number of plays up to and including each row, `[50]`.
        blots: The set of the mover's places that hold a single checker of the other player.
    """

    seconds: Array
    ends: Array
    blots: Array

    @property
    def total(self) -> Array:
        """The number of legal plays. If nothing can move, passing is the one play."""
        return jnp.maximum(self.ends[-1], 1)


def legal_plays(board: Board, high: Array, low: Array) -> Plays:
    """Enumerates the legal plays for a roll.

    A play must use both dice if any play can, otherwise the larger die if it can be played, and
    otherwise the smaller one.

    Args:
        board: The board.
        high: The larger die.
        low: The smaller die.

    Returns:
        The plays.
    """
    bit = 1 << _PLACES
    occupied, single = (jnp.sum(x * bit, dtype=jnp.int32) for x in (board.own > 0, board.own == 1))
    blocked = jnp.sum((board.other > 1) * _FACING, dtype=jnp.int32)
    blots = jnp.sum((board.other == 1) * _FACING, dtype=jnp.int32)

    def pairs(first: Array, second: Array) -> tuple[Array, Array]:
        movable = (_sources(occupied, blocked, first) & bit) != 0
        moved = occupied & ~(single & bit) | bit >> first
        return movable, jnp.where(movable, _sources(moved, blocked, second), 0)

    (high_moves, high_first), (low_moves, low_first) = pairs(high, low), pairs(low, high)

    # Drop the plays that only reorder another: the same two moves in the opposite order, and one
    # checker's other route to the same place, unless either route hits a blot.
    swapped = jnp.sum((high_first[None] >> _PLACES[:, None] & 1) << _PLACES[None], 1, jnp.int32)
    same_end = (high_first & bit >> high != 0) & (blots & (bit >> high | bit >> low) == 0)
    low_first &= ~swapped & ~jnp.where(same_end, bit >> low, 0)
    high_first &= jnp.where(high == low, 2 * bit - 1, -1)
    both = jnp.concatenate([high_first, jnp.where(high == low, 0, low_first)])

    alone = jnp.concatenate([high_moves, low_moves & ~high_moves.any()])
    seconds = jnp.where(both.any(), both, jnp.int32(alone) << NOWHERE)
    return Plays(seconds, jnp.cumsum(population_count(seconds), dtype=jnp.int32), blots)


def play(board: Board, plays: Plays, high: Array, low: Array, number: Array) -> tuple[Board, Array]:
    """Makes one of the legal plays.

    Args:
        board: The board.
        plays: The result of `legal_plays` for this board and roll.
        high: The larger die.
        low: The smaller die.
        number: The index of the play, below `plays.total`.

    Returns:
        The new board, and whether the play used both dice.
    """
    row = jnp.sum(plays.ends <= number, dtype=jnp.int32)
    exists, row = row < 50, jnp.minimum(row, 49)
    seconds = gather(plays.seconds, row)
    second = _nth_bit(seconds, number - gather(plays.ends, row) + population_count(seconds))

    first_die, second_die = jnp.where(row < 25, high, low), jnp.where(row < 25, low, high)
    first = jnp.where(exists, 1 << jnp.where(row < 25, row, row - 25), 0)
    second = jnp.where(exists & (second != NOWHERE), 1 << second, 0)
    landings = first >> first_die, second >> second_die
    hits = (landings[0] | landings[1]) & plays.blots

    def counts(places: Array) -> Array:
        return places >> _PLACES & 1

    own = board.own - counts(first) - counts(second) + counts(landings[0]) + counts(landings[1])
    other = board.other - (hits & _FACING != 0) + (_PLACES == BAR) * population_count(hits)
    return Board(own, other), second != 0


def _sources(occupied: Array, blocked: Array, die: Array) -> Array:
    """Returns the set of places that a checker may move from with this die."""
    onward = occupied & (~blocked & _POINTS) << die
    farthest = occupied & 1 << (31 - jax.lax.clz(occupied | 1))
    off = jnp.where(occupied < 1 << die, farthest, occupied & 1 << (die - 1))
    everyone_home, on_the_bar = occupied < 1 << 6, occupied >= 1 << BAR
    return jnp.where(on_the_bar, onward & 1 << BAR, onward | jnp.where(everyone_home, off, 0))


def _nth_bit(bits: Array, n: Array) -> Array:
    """Returns the position of the set bit that has `n` other set bits below it."""
    position = jnp.int32(0)
    for step in (16, 8, 4, 2, 1):
        position += jnp.where(population_count(bits & (1 << position + step) - 1) <= n, step, 0)
    return position
