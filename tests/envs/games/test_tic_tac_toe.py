import functools

import numpy as np
import pytest

import jaxrl
from jaxrl.envs import TicTacToe
from jaxrl.envs.games.tic_tac_toe import DRAWN, LOST, PLAYING, WON, positions

MAGIC = (2, 7, 6, 9, 5, 1, 4, 3, 8)  # three cells are in line if they add up to 15


def test_the_positions():
    assert len(positions().boards) == 5478
    counts = np.bincount(positions().result)
    assert [counts[x] for x in (PLAYING, WON, LOST, DRAWN)] == [4520, 626, 316, 16]


@pytest.mark.parametrize(
    ("fields", "value"),
    [
        ({"random_chance": 1}, 0.9973958),
        ({"random_chance": 1, "draw_reward": 0}, 0.9947917),
        ({"random_chance": 0}, 0.5),
    ],
)
def test_the_known_values(fields, value):
    assert jaxrl.solve(TicTacToe(**fields), gamma=1).start_value == pytest.approx(value, abs=1e-7)


def test_an_imperfect_opponent_against_a_plain_search():
    def wins(marks):
        return any(15 - a - b in marks - {a, b} for a in marks for b in marks - {a})

    @functools.cache
    def value(ours, theirs, chance):
        free = set(MAGIC) - ours - theirs
        if wins(ours) or wins(theirs) or not free:
            return 1 if wins(ours) else 0 if wins(theirs) else 0.5
        if len(ours) == len(theirs):
            return max(value(ours | {x}, theirs, chance) for x in free)
        if chance is None:
            return min(value(ours, theirs | {x}, None) for x in free)
        best = [x for x in free if value(ours, theirs | {x}, None) == value(ours, theirs, None)]
        means = (np.mean([value(ours, theirs | {x}, chance) for x in y]) for y in (free, best))
        return np.dot([chance, 1 - chance], list(means))

    expected = value(frozenset(), frozenset(), 0.3)
    assert jaxrl.solve(TicTacToe(random_chance=0.3), gamma=1).start_value == pytest.approx(expected)
