"""The legal plays of backgammon, for two dice.

Each side counts its own checkers by their distance: places 0 to 23 are its points 1 to 24, and 24
is its bar. A checker moves down, and off below 0. One side's place i is the other's 23 - i.
A set of places is the bits of an integer.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import population_count

from jaxrl.backend.indexing import gather

BAR, NOWHERE = 24, 25  # the latter is where a die that cannot be played moves from
CHECKERS = 15
# Two dice can each move from at most 15 places, and 15 more plays need the smaller die first.
MOST_PLAYS = 240

_PLACES = np.arange(25, dtype=np.int32)
_POINTS = (1 << BAR) - 1
_FACING = (1 << 23) >> _PLACES  # the other side's, as our bits


class Board(NamedTuple):
    """The checkers at each of `[25]` places, for the side that moves and for the other."""

    own: Array
    other: Array


class Plays(NamedTuple):
    """The legal plays in a fixed order, by the place that the first die moves from.

    Row i is for the larger die moving first from place i, and row 25 + i for the smaller one.
    """

    seconds: Array  # [50]: the places that the second die may then move from
    ends: Array  # [50]: how many plays there are up to and with this row
    blots: Array  # our places that hold a single checker of the other side

    @property
    def total(self) -> Array:
        """Where nothing can move, passing is the one play."""
        return jnp.maximum(self.ends[-1], 1)


def legal_plays(board: Board, high: Array, low: Array) -> Plays:
    """Both dice if any play uses both, else the larger if it can be played, else the smaller."""
    bit = 1 << _PLACES
    occupied, single = (jnp.sum(x * bit, dtype=jnp.int32) for x in (board.own > 0, board.own == 1))
    blocked, blots = (
        jnp.sum(x * _FACING, dtype=jnp.int32) for x in (board.other > 1, board.other == 1)
    )

    def pairs(first: Array, second: Array) -> tuple[Array, Array]:
        movable = (_sources(occupied, blocked, first) & bit) != 0
        moved = occupied & ~(single & bit) | bit >> first
        return movable, jnp.where(movable, _sources(moved, blocked, second), 0)

    (high_moves, high_first), (low_moves, low_first) = pairs(high, low), pairs(low, high)

    # Leave out the plays that only reorder another: the same two moves the other way round, and
    # one checker's other way to the same place, unless either way hits.
    swapped = jnp.sum((high_first[None] >> _PLACES[:, None] & 1) << _PLACES[None], 1, jnp.int32)
    same_end = (high_first & bit >> high != 0) & (blots & (bit >> high | bit >> low) == 0)
    low_first &= ~swapped & ~jnp.where(same_end, bit >> low, 0)
    high_first &= jnp.where(high == low, 2 * bit - 1, -1)
    both = jnp.concatenate([high_first, jnp.where(high == low, 0, low_first)])

    alone = jnp.concatenate([high_moves, low_moves & ~high_moves.any()])
    seconds = jnp.where(both.any(), both, jnp.int32(alone) << NOWHERE)
    return Plays(seconds, jnp.cumsum(population_count(seconds), dtype=jnp.int32), blots)


def play(board: Board, plays: Plays, high: Array, low: Array, number: Array) -> tuple[Board, Array]:
    """The board after the play of this number, and whether that used both dice."""
    line = jnp.sum(plays.ends <= number, dtype=jnp.int32)
    exists, line = line < 50, jnp.minimum(line, 49)
    seconds = gather(plays.seconds, line)
    second = _nth_bit(seconds, number - gather(plays.ends, line) + population_count(seconds))

    first_die, second_die = jnp.where(line < 25, high, low), jnp.where(line < 25, low, high)
    first = jnp.where(exists, 1 << jnp.where(line < 25, line, line - 25), 0)
    second = jnp.where(exists & (second != NOWHERE), 1 << second, 0)
    landings = first >> first_die, second >> second_die
    hits = (landings[0] | landings[1]) & plays.blots

    def counts(places: Array) -> Array:
        return places >> _PLACES & 1

    own = board.own - counts(first) - counts(second) + counts(landings[0]) + counts(landings[1])
    other = board.other - (hits & _FACING != 0) + (_PLACES == BAR) * population_count(hits)
    return Board(own, other), second != 0


def _sources(occupied: Array, blocked: Array, die: Array) -> Array:
    """The places that a checker may move from."""
    onward = occupied & (~blocked & _POINTS) << die
    farthest = occupied & 1 << (31 - jax.lax.clz(occupied | 1))
    off = jnp.where(occupied < 1 << die, farthest, occupied & 1 << (die - 1))
    everyone_home, on_the_bar = occupied < 1 << 6, occupied >= 1 << BAR
    return jnp.where(on_the_bar, onward & 1 << BAR, onward | jnp.where(everyone_home, off, 0))


def _nth_bit(bits: Array, n: Array) -> Array:
    """The position of the set bit that has `n` others below it."""
    position = jnp.int32(0)
    for step in (16, 8, 4, 2, 1):
        position += jnp.where(population_count(bits & (1 << position + step) - 1) <= n, step, 0)
    return position
