import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl import Outcome, rules
from jaxrl.agents import DQN, Random
from jaxrl.core.counter import Counter64
from jaxrl.envs import CartPole
from tests.probes import Counter, Recorder, Throttle, numbers, record

KEY = jax.random.key(0)
AGENT = DQN(hidden_sizes=(8,), batch_size=8, buffer_size=64, learning_starts=16)


def test_a_time_limit_hands_over_the_final_observation():
    steps = record(Counter(time_limit=3), 4)
    assert steps.observation.ravel().tolist() == [0, 1, 2, 0]
    assert steps.truncated.ravel().tolist() == [False, False, True, False]
    targets = rules.td_target(steps.reward, 0.9 * steps.discount, 10 * steps.next_observation)
    assert targets[2, 0] == pytest.approx(28)


def test_reaching_the_end_on_the_last_step_is_a_termination():
    steps = record(Counter(time_limit=3, ends_at=3), 3)
    assert (steps.terminated[2, 0], steps.truncated[2, 0]) == (True, False)


def test_an_environment_may_cut_an_episode_off_itself():
    class Impatient(Counter):
        def step(self, state, action, noise):
            return state + 1, Outcome(1.0, False, truncated=state == 1)

    assert record(Impatient(), 4).truncated.ravel().tolist() == [False, True, False, True]


@pytest.mark.parametrize(("steps", "memory"), [(3, 3), (4, 1), (8, 2)])
def test_memory_lasts_until_learning_and_never_into_the_next_episode(steps, memory):
    member, _ = jaxrl.train_member(Counter(), Recorder(rollout_length=steps), KEY, steps=steps)
    assert member.agent_state[2] == memory


def test_continuous_random_actions_fill_their_box():
    actions = record(Throttle(), 10, 100).action
    np.testing.assert_allclose(np.quantile(actions, [0, 0.5, 1]), [-1, 1, 3], atol=0.15)


def test_curves_have_gaps_where_no_episode_ended():
    _, curves = jaxrl.train_member(Counter(time_limit=5), Random(), KEY, steps=12, curve_points=6)
    gaps = [np.nan, np.nan, 5, np.nan, 5, np.nan]
    np.testing.assert_array_equal(curves["return"], gaps)
    np.testing.assert_array_equal(curves["episode_length"], gaps)
    assert curves["reward"].tolist() == [1] * 6


@pytest.mark.slow
def test_training_in_slices_under_scan_equals_training_at_once():
    start = jaxrl.init_member(CartPole(), AGENT, KEY, steps=480)
    whole, _ = jaxrl.train_member(CartPole(), AGENT, KEY, steps=480)
    sliced, _ = jax.lax.scan(
        lambda member, _: jaxrl.train_member(CartPole(), AGENT, member, steps=160), start, length=3
    )
    chex.assert_trees_all_equal(numbers(sliced), numbers(whole))


def test_the_size_of_a_block_of_noise_changes_no_draw(monkeypatch):
    def final():
        member, _ = jaxrl.train_member(CartPole(), Random(), KEY, steps=400, num_envs=4)
        return member.instances

    large = final()
    monkeypatch.setattr("jaxrl.backend.loops.block_size", lambda *_: 7)
    chex.assert_trees_all_close(final(), large, atol=1e-5)


@pytest.mark.slow
def test_other_numeric_values_need_no_new_trace():
    @jax.jit
    @chex.assert_max_traces(n=1)
    def losses(rates, keys):
        def loss(rate, key):
            agent = AGENT.replace(learning_rate=rate)
            return jaxrl.train_member(CartPole(), agent, key, steps=320)[1]["loss"]

        return jax.vmap(loss)(rates, keys)

    keys = jnp.stack([KEY, KEY])
    first, second = losses(jnp.array([0.01, 0.1]), keys), losses(jnp.array([0.1, 0.01]), keys)
    assert first[0] == second[1] != first[1]


def test_time_and_noise_go_on_past_32_bits():
    env, agent = Throttle(), Recorder()
    start = jaxrl.init_member(env, agent, KEY, steps=8)
    train = jax.jit(lambda member: jaxrl.train_member(env, agent, member, steps=8)[0])
    early, late = train(start), train(start._replace(time=Counter64.of(2**32 - 4)))
    assert int(late.time) == 2**32 + 4
    actions = [member.agent_state[1].action for member in (early, late)]
    assert len(np.unique(actions)) == 16


def test_a_member_keeps_its_instances():
    member = jaxrl.init_member(Counter(), Random(), KEY, steps=8, num_envs=2)
    with pytest.raises(jaxrl.FieldError, match="num_envs: is 2"):
        jaxrl.train_member(Counter(), Random(), member, steps=8, num_envs=4)
