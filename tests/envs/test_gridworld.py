import jax
import jax.numpy as jnp
import numpy as np

from jaxrl.envs import GridWorld


def test_moves_walls_and_the_goal():
    env = GridWorld(size=2, goal_reward=5, step_reward=-1)
    states, outcome = jax.vmap(env.step, (None, 0, None))(jnp.int32(1), jnp.arange(4), 0.5)
    assert states.tolist() == [0, 3, 1, 1]
    assert outcome.reward.tolist() == [-1, 4, -1, -1]
    assert outcome.terminated.tolist() == [False, True, False, False]


def test_slip_is_shared_by_both_sides():
    step = jax.vmap(GridWorld(size=3, slip=0.2).step, (None, None, 0))
    states, _ = step(jnp.int32(4), 2, (jnp.arange(100) + 0.5) / 100)
    assert np.bincount(states).tolist() == [0, 10, 0, 0, 0, 80, 0, 10]
