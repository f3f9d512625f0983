import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl.agents.random import RandomPolicy
from jaxrl.envs import Backgammon
from jaxrl.envs.games.backgammon import START, Position, played
from jaxrl.envs.games.backgammon_moves import MAX_PLAYS, Board, legal_plays
from tests.probes import record

ENV, KEY = Backgammon(), jax.random.key(0)


@jax.jit
@jax.vmap
def all_plays(board, dice):
    position = Position(Board(*board), dice.max(), dice.min(), dice[0] == dice[1])
    boards, again = jax.vmap(played, (None, 0))(position, jnp.arange(MAX_PLAYS))
    return jnp.stack(boards, axis=1), again, legal_plays(*position[:3]).total


def whole_turns(boards, dice, doubling=True):
    """For each position, the set of boards that the actions of a turn can reach."""
    found = []
    for start in range(0, len(boards), 256):
        rows = np.arange(start, start + 256) % len(boards)
        answers = jax.device_get(all_plays(boards[rows], dice[rows]))
        found += [(x[:n].copy(), y[:n] & doubling) for x, y, n in zip(*answers, strict=True)]
    found = found[: len(boards)]
    sets = [{x.tobytes() for x in results[~again]} for results, again in found]
    halfway = [(i, x) for i, (results, again) in enumerate(found) for x in results[again]]
    if halfway:
        owners, middles = map(np.array, zip(*halfway, strict=True))
        for owner, later in zip(owners, whole_turns(middles, dice[owners], False), strict=True):
            sets[owner] |= later
    return sets


def side(*places):
    return np.bincount(places, minlength=25).astype(np.int32)


@pytest.mark.parametrize(
    ("own", "other", "dice", "expected"),
    [
        # Either die can be played and not both: the larger.
        (side(12), side(18, 18), (5, 2), [side(7)]),
        # Only the 1 enters, and then only the other checker can play the 6.
        (side(24, 10), side(5, 5, 6, 6), (6, 1), [side(23, 4)]),
        # A 6 bears off from the highest point, and a 1 may come first.
        (side(3, 1), side(0), (6, 1), [side(0), side(1)]),
        # Nothing enters.
        (side(24, 3), side(2, 2), (3, 3), [side(24, 3)]),
    ],
)
def test_plays_worked_by_hand(own, other, dice, expected):
    (found,) = whole_turns(np.array([[own, other]]), np.int32([dice]))
    assert found == {np.array([x, other]).tobytes() for x in expected}


@pytest.mark.parametrize("count", [1000, pytest.param(20_000, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_the_reachable_boards_are_those_of_gnu_backgammon(count):
    pytest.importorskip("gnubg_nn")
    from benchmarks.backgammon import reachable

    seen = record(ENV, 250, count // 200).observation.reshape(-1, 53)
    seen = seen[(seen[:, 50] != seen[:, 51]) | (seen[:, 52] == 1)][:count]
    boards, dice = seen[:, :50].reshape(-1, 2, 25), seen[:, 50:52]
    expected = list(map(reachable, boards, dice))
    assert len(expected) == count and whole_turns(boards, dice) == expected

    stuck = np.array([x == {board.tobytes()} for x, board in zip(expected, boards, strict=True)])
    kinds = {
        "bear-offs": (~boards[:, 0, 6:].any(axis=1)).sum(),
        "blocked entries": (stuck & (boards[:, 0, 24] > 0)).sum(),
        "doubles": (dice[:, 0] == dice[:, 1]).sum(),
    }
    print(kinds)
    assert min(kinds.values()) > count / 100


def test_the_most_open_position_fits_the_actions():
    board = Board(side(*range(9, 24)), side(*[0] * 15))
    totals = [legal_plays(board, high, low).total for high, low in ((2, 1), (6, 1), (6, 5))]
    assert 200 < max(totals) <= MAX_PLAYS


@pytest.mark.slow
def test_turns_pass_dice_are_fair_and_the_last_checker_wins():
    steps = record(ENV, 400, 50)
    before, after = steps.observation, steps.next_observation
    assert (before[0, :, :50] == np.tile(START, 2)[None]).all()
    assert (before[0, :, 50] > before[0, :, 51]).all()
    np.testing.assert_array_equal(steps.reward, steps.terminated)
    assert steps.terminated.sum() > 100 and not after[steps.terminated][:, :25].any()
    assert (steps.passed | steps.terminated)[before[..., 52] == 0].all()
    np.testing.assert_array_equal(
        steps.discount, np.select([steps.terminated, steps.passed], [0, -1], 1)
    )
    rolls = np.bincount(after[steps.passed][:, 50] * 7 + after[steps.passed][:, 51])
    expected = [1 + (high != low) for high in range(1, 7) for low in range(1, high + 1)]
    np.testing.assert_allclose(rolls[rolls > 0] / rolls.sum(), np.array(expected) / 36, atol=0.006)


def test_the_198_numbers():
    observation = jnp.int32([*side(0, 0, 0, 0, 0, 7), *side(24, 24, 3), 2, 1, 0])
    # The first play brings the last checker home by the 2, and bears another off by the 1.
    after = jax.jit(jax.vmap(ENV.afterstate, (None, 0)))(observation, jnp.arange(1))
    own, other, turn = np.split(after.observation[0], [98, 196])
    np.testing.assert_array_equal(
        own[:96].reshape(4, 24)[:, [0, 5]].T, [[1, 1, 1, 0.5], [1, 0, 0, 0]]
    )
    np.testing.assert_allclose(
        [*own[96:], *other[96:], *turn], [0, 10 / 15, 1, 12 / 15, 0, 1], atol=1e-6
    )


@pytest.mark.slow
@pytest.mark.parametrize(("opponent", "share"), [("random", 0.5), ("heuristic", 0.01)])
def test_the_score_is_the_share_of_games_won(opponent, share):
    result = jaxrl.evaluate(
        Backgammon(opponent=opponent), RandomPolicy(ENV.action_space), KEY, 2000
    )
    assert result["return"] == pytest.approx(share, abs=0.03)
