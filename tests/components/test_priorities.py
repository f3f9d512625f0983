import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxrl
from jaxrl.agents import DQN
from jaxrl.components import normalization
from jaxrl.components.replay import PRIORITY_OFFSET
from jaxrl.components.sum_tree import SumTree
from jaxrl.core import noise
from jaxrl.envs import CartPole

KEY = jax.random.key(0)


def test_frequencies_match_after_a_million_updates_and_empty_slots_are_never_drawn():
    def update(tree, key):
        slots = noise.draw(noise.Integer((100,), high=300), key) * 2  # the odd ones stay empty
        return tree.set(slots, 10.0 ** (jnp.cos(slots * jax.random.uniform(key)) * 6)), None

    @jax.jit
    def drawn():
        tree = jax.lax.scan(update, SumTree.empty(601), jax.random.split(KEY, 10_000))[0]
        tree = tree.set(jnp.arange(300) * 2, 1e-4 * (1 + jnp.arange(300) % 7))
        ends = jnp.float32([[0, 1 - 2**-24]] * len(tree.levels))
        return tree.sample(jnp.hstack([ends, noise.draw(noise.Uniform((len(ends), 10**5)), KEY)]))

    counts, weights = np.bincount(drawn(), minlength=600), 1 + np.arange(300) % 7
    assert len(counts) == 600 and not counts[1::2].any()
    assert stats.chisquare(counts[::2], weights / weights.sum() * counts.sum()).pvalue > 0.001


def test_the_work_of_sampling_grows_with_the_logarithm():
    def operations(slots):
        tree = jax.eval_shape(lambda: SumTree.empty(slots))
        traced = jax.make_jaxpr(SumTree.sample)(tree, jnp.zeros((len(tree.levels), 32)))
        return sum(
            x.aval.size for e in traced.eqns if e.primitive.name != "reshape" for x in e.outvars
        )

    assert operations(2**24) <= 2.1 * operations(2**12)


@pytest.fixture(scope="module")
def history():
    agent = DQN(
        prioritized=True,
        hidden_sizes=(8,),
        buffer_size=22,
        batch_size=8,
        learning_starts=24,
        n_step=2,
    )
    start = jaxrl.init_member(CartPole(), agent, KEY, steps=48, num_envs=4)

    def collect(member, _):
        member, _ = jaxrl.train_member(CartPole(), agent, member, steps=4)
        return member, member.agent_state

    return agent, jax.device_get(jax.lax.scan(collect, start, length=12)[1])


@pytest.mark.slow
def test_only_what_the_replay_holds_has_a_priority(history):
    states = history[1]
    for cursor, size, slots in zip(
        states.buffer.cursor, states.buffer.size, states.buffer.priorities.levels[0], strict=True
    ):
        assert set(np.flatnonzero(slots)) == {(cursor - 1 - age) % 24 for age in range(size)}


@pytest.mark.slow
def test_a_replayed_experience_gets_the_priority_of_its_error(history):
    agent, states = history
    before, after = (jax.tree.map(lambda x, t=t: x[t], states) for t in (4, 5))
    networks = before.online.module.bind(before.online.params), before.target.bind(before.online)
    items = after.buffer.at(np.arange(24)).experiences
    items = normalization.normalize(agent, after.normalizer, items)
    _, errors = jax.vmap(lambda item: agent.loss(*networks, item))(items)
    priorities = after.buffer.priorities.levels[0][:24]
    changed = ~np.isin(priorities, (0, 1))
    assert 1 < changed.sum() <= 8
    expected = (np.abs(errors) + PRIORITY_OFFSET) ** 0.6
    np.testing.assert_allclose(priorities[changed], expected[changed], rtol=1e-4)


class Lottery(jaxrl.Env):
    """Pays 1 once in ten times, which is far the larger error and so is replayed more."""

    observation_space = action_space = jaxrl.Discrete(1)

    def reset(self, noise):
        return jnp.int32(0)

    def step(self, state, action, noise):
        return state, jaxrl.Outcome(jnp.float32(jax.random.bernoulli(noise, 0.1)), True)

    def observe(self, state):
        return state


@pytest.mark.slow
def test_importance_weights_undo_the_bias():
    agent = DQN(prioritized=True, priority_exponent=1, importance_exponent=1, reward_scale=1)
    run = jaxrl.train(Lottery(), agent, steps=50_000, seeds=1)
    assert run.policy().q_values(0)[0] == pytest.approx(0.1, abs=0.015)  # 0.25 without them
