import operator

import jax
import numpy as np
import pytest

from jaxrl.components.n_step import NStepWindow
from jaxrl.envs import CartPole
from tests.probes import record


@pytest.mark.parametrize(
    ("n", "rollout_length", "cutting"), [(1, 1, False), (4, 1, True), (4, 3, False), (3, 10, True)]
)
def test_folding_in_pieces_equals_a_plain_loop_over_each_episode(n, rollout_length, cutting):
    env, gamma = CartPole(time_limit=14), 0.9
    steps = record(env, 60, num_envs=3)
    assert steps.terminated.any() and steps.truncated.any()
    cuts = np.random.default_rng(0).random((61, 3)) < 0.3 * cutting
    window, pieces = NStepWindow.empty(env, n, 3), []
    for start in range(0, 60, rollout_length):
        rollout = jax.tree.map(operator.itemgetter(slice(start, start + rollout_length)), steps)
        cut = cuts[start : start + rollout_length] if cutting else None
        window, piece = jax.jit(NStepWindow.push)(window, rollout, gamma, cut)
        pieces.append(piece)
    folded = jax.tree.map(lambda *parts: np.concatenate(parts)[3 * (n - 1) :], *pieces)

    for row, (time, instance) in enumerate(np.ndindex(60 - n + 1, 3)):
        reward = 0.0
        for last in range(time, time + n):
            reward += gamma ** (last - time) * steps.reward[last, instance]
            if steps.ended[last, instance] or cuts[last + 1, instance]:
                break
        discount = 0 if steps.terminated[last, instance] else gamma ** (last - time + 1)
        assert (folded.reward[row], folded.discount[row]) == pytest.approx((reward, discount))
        assert (folded.observation[row] == steps.observation[time, instance]).all()
        assert (folded.next_observation[row] == steps.next_observation[last, instance]).all()
