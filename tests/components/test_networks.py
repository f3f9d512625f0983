import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import linen as nn

import jaxrl
from jaxrl import Box
from jaxrl.agents import DDPG, DQN
from jaxrl.backend import matmul_precision
from jaxrl.backend.layers import convolve
from jaxrl.components.layers import LayerNorm, dense, encode
from jaxrl.envs import CartPole, Catch, FrameStack

KEY, BUDGET = jax.random.key(0), jaxrl.Budget(1000, 4)


class Wide(nn.Module):
    outputs: int
    sizes: tuple = (8,)

    @nn.compact
    def __call__(self, observation):
        for size in self.sizes:
            observation = nn.tanh(nn.Dense(size)(observation))
        return nn.Dense(self.outputs)(observation)


class Dropping(nn.Module):
    @nn.compact
    def __call__(self, observation):
        return nn.Dropout(0.5, deterministic=False)(nn.Dense(2)(observation))


def shapes(agent, env):
    return jax.eval_shape(lambda: agent.init(KEY, env, BUDGET))


def test_inputs_are_scaled():
    np.testing.assert_allclose(encode(Box([0, 0], [4, np.inf]), jnp.float32([1, 7])), [-0.5, 7])
    image = jnp.uint8([[[0, 51, 255]]])
    np.testing.assert_allclose(encode(Box(0, 255, (1, 1, 3), np.uint8), image), [[[0, 0.2, 1]]])


def test_a_dueling_head_splits_value_from_advantage_for_each_row_alone():
    agent = DQN(dueling=True, hidden_sizes=(), reward_scale=1, standardize=False)
    state = jax.jit(lambda: agent.init(KEY, CartPole(), BUDGET))()
    rows = np.float32(np.random.default_rng(0).normal(size=(5, 4)))
    features = jax.vmap(functools.partial(encode, CartPole().observation_space))(rows)
    value, left, right = np.transpose(features @ state.online.params["params"]["Dense_0"]["kernel"])
    expected = np.transpose([value + (left - right) / 2, value + (right - left) / 2])
    np.testing.assert_allclose(
        jax.vmap(state.online.module.bind(state.online.params))(rows), expected, atol=1e-5
    )


def test_images_pass_through_convolutions_and_are_stored_as_bytes():
    state = shapes(DQN(), FrameStack.around(Catch()))
    assert state.online.params["params"]["Conv_0"]["kernel"].shape == (3, 3, 4, 16)
    assert {width: x.shape[1] for width, x in state.buffer.rows.items()} == {1: 2 * 200, 4: 3}
    assert "Conv_0" not in shapes(DQN(convolutions=()), Catch()).online.params["params"]


class Screen(CartPole):
    shape: tuple[int, ...] = (84, 84)
    high: int = 255

    @property
    def observation_space(self):
        return Box(0, self.high, self.shape)

    def observe(self, state):
        return jnp.zeros(self.shape)


@pytest.mark.parametrize(
    ("env", "images", "kernel", "features"),
    [
        (Screen(shape=(4, 84, 84)), "auto", (8, 8, 4, 32), 7 * 7 * 64),
        (Screen(), "auto", (8, 8, 1, 32), 7 * 7 * 64),
        (FrameStack.around(Screen()), "auto", (8, 8, 4, 32), 7 * 7 * 64),
        (FrameStack.around(Screen(shape=(3, 84, 84))), "auto", (8, 8, 12, 32), 7 * 7 * 64),
        (FrameStack.around(Screen(shape=(4, 8, 8))), "auto", (3, 3, 16, 16), 6 * 6 * 16),
        (FrameStack.around(Screen(shape=(6, 7, 2), high=9)), "auto", (3, 3, 8, 16), 4 * 5 * 16),
        (FrameStack.around(Screen(shape=(6, 3))), "auto", None, 72),
        (Screen(shape=(8, 8, 12)), "auto", (3, 3, 12, 16), 6 * 6 * 16),
        (Screen(shape=(12, 8, 8)), "channels-first", (3, 3, 12, 16), 6 * 6 * 16),
        (Screen(shape=(8, 8, 2)), "none", None, 128),
        (Screen(shape=(8, 6), high=1000), "auto", None, 48),
        (Screen(shape=(8, 3)), "auto", None, 24),
    ],
)
def test_convolutions_run_over_the_height_and_the_width(env, images, kernel, features):
    params = shapes(DQN(images=images), env).online.params["params"]
    assert (params["Conv_0"]["kernel"].shape if "Conv_0" in params else None) == kernel
    assert params["Dense_0"]["kernel"].shape == (features, 64)


def test_the_same_image_gives_the_same_values_with_its_channels_first():
    image = np.float32(np.random.default_rng(0).integers(256, size=(6, 5, 2)))

    @jax.jit
    def values(image):
        agent = DQN(reward_scale=1, replay=False, hidden_sizes=())
        return agent.policy(agent.init(KEY, Screen(shape=image.shape), BUDGET)).q_values(image)

    assert values(image).all()
    np.testing.assert_allclose(values(image.transpose(2, 0, 1)), values(image), rtol=1e-5)


@matmul_precision("float32")
def test_convolving_by_patches_equals_flax():
    image = jax.random.normal(KEY, (9, 7, 2))
    theirs = nn.Conv(5, (3, 3), 2, padding="VALID")
    expected, params = jax.jit(theirs.init_with_output)(KEY, image)
    ours = jax.jit(theirs.clone(conv_general_dilated=convolve).apply)(params, image)
    np.testing.assert_allclose(ours, expected, atol=1e-5)


class Layers(nn.Module):
    """Few inputs, a norm over rows, and few outputs: each has a form of its own."""

    ours: bool

    @nn.compact
    def __call__(self, x):
        layer = dense if self.ours else lambda x, size: nn.Dense(size)(x)
        norm = LayerNorm() if self.ours else nn.LayerNorm()
        return layer(norm(layer(x, 12).reshape(2, 6)).ravel(), 2)


def test_the_layers_have_the_values_and_derivatives_of_flax():
    generator = np.random.default_rng(0)
    batch = np.float32(generator.normal(size=(5, 3)))
    like = jax.eval_shape(Layers(ours=False).init, KEY, batch[0])
    params = jax.tree.map(lambda x: np.float32(generator.normal(size=x.shape)), like)

    @jax.jit(static_argnums=0)
    @matmul_precision("float32")
    def results(network, params, batch):
        def loss(params, batch):
            return jnp.sum(jnp.sin(jax.vmap(network.bind(params))(batch)))

        return jax.value_and_grad(loss, (0, 1))(params, batch), jax.jacfwd(loss, 1)(params, batch)

    chex.assert_trees_all_close(*(results(Layers(x), params, batch) for x in (1, 0)), atol=1e-4)


def test_a_switch_that_is_off_keeps_no_state():
    state = shapes(DQN(replay=False, target_network=False), CartPole())
    assert (
        state.buffer is state.target.params is shapes(DQN(), CartPole()).buffer.priorities is None
    )


@pytest.mark.slow
def test_your_own_network_and_optimizer_train_and_are_stored_by_name(tmp_path):
    optimizer = functools.partial(optax.adamw, weight_decay=1e4)
    agent = DQN(network=Wide(2, sizes=[3, 5]), optimizer=optimizer, learning_rate=1e-4)
    jaxrl.train(CartPole(), agent, steps=2000, seeds=1, out=tmp_path)
    run = jaxrl.load(tmp_path)
    assert run.experiment.points[0].agent == agent
    kernels = [x for x in jax.tree.leaves(run.policy().network.params) if x.ndim == 2]
    assert [x.shape for x in kernels] == [(4, 3), (3, 5), (5, 2)]
    assert max(np.abs(x).max() for x in kernels) < 1e-2  # such a decay leaves nothing
    assert ":Wide(outputs=2, sizes=(3, 5))" in (tmp_path / "config.toml").read_text()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": Wide(3)}, r"a value for each of 2 actions, not \(3,\)"),
        ({"network": Wide}, "outputs"),
        ({"network": Dropping()}, "given one observation, raised InvalidRngError"),
        ({"network": "os:getcwd"}, "is not a flax.linen.Module"),
        ({"network": Wide(2), "dueling": True}, "dueling: has no effect with network"),
        ({"optimizer": "os:getcwd"}, "keyword\n? ?`learning_rate`"),
        ({"optimizer": "optax:adam(b1=print(1))"}, "should have only plain keywords"),
        ({"optimizer": "optax:adam(beta=0.5)"}, "the other keywords"),
        ({"optimizer": optax.sgd(0.1), "learning_rate": 0.1}, "has no effect with optimizer"),
        ({"optimizer": optax.sgd(0.1)}, "cannot be stored"),
        ({"optimizer": lambda learning_rate: optax.sgd(learning_rate)}, "cannot be stored"),
        ({"optimizer": "optax:lbfgs"}, "agent.optimizer: optax:lbfgs raised TypeError"),
        ({"optimizer": "optax:adam(b1=0.5)(b2=0.3)"}, "only plain keywords"),
        ({"convolutions": [(8, 3, 1)]}, r"need images, such as \[height, width, channels\]"),
        ({"priority_exponent": 0.5}, "has no effect with prioritized"),
    ],
)
def test_bad_input_is_refused(settings, message, tmp_path):
    with pytest.raises(jaxrl.InputError, match=message):
        jaxrl.train(CartPole(), DQN(**settings), steps=2000, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_kernel_must_fit_and_actions_must_suit():
    with pytest.raises(jaxrl.InputError, match="a kernel of 3 for 2 pixels"):
        DQN(convolutions=[(8, 3, 2), (8, 3, 1)]).check_env(Catch())
    with pytest.raises(jaxrl.InputError, match=r"needs continuous actions.*Agents that fit: dqn"):
        jaxrl.train(CartPole(), DDPG(), steps=2000)
