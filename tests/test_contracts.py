"""What every registered environment and agent must do."""

import ast
import functools
import inspect

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen as nn

import jaxrl
from jaxrl import agents, envs
from jaxrl.config import registry
from jaxrl.core.fields import declarations
from tests.planning.oracles import random_model
from tests.probes import Forbidden, numbers, record


class Linear(nn.Module):
    @nn.compact
    def __call__(self, observation):
        return nn.Dense(2)(observation)


class PendulumImage(envs.Pendulum):
    observation_space = jaxrl.Box(-64, 64, (3, 3, 1))

    def observe(self, state):
        return jnp.outer(*[super().observe(state)] * 2)[..., None]


class CatchAhead(envs.Catch):
    afterstate_space = envs.Catch.observation_space

    def afterstate(self, observation, action):
        return jaxrl.Afterstate(jnp.roll(observation, action - 1, axis=1))


class CartPoleAhead(envs.CartPole):
    afterstate_space = envs.CartPole.observation_space

    def afterstate(self, observation, action):
        return jaxrl.Afterstate(observation + action)


# Settings that make a test quick, and under which every field matters.
REPLAY = {"hidden_sizes": (8,), "batch_size": 8, "buffer_size": 64, "learning_starts": 40}
SETTINGS = {
    "dqn": REPLAY,
    "ddpg": REPLAY,
    "naf": REPLAY,
    "nfq": {"hidden_sizes": (8,), "batch_size": 8, "rollout_length": 8, "updates": 2},
    "pqn": {"hidden_sizes": (8,), "rollout_length": 8, "minibatches": 2, "epochs": 1},
    "td-gammon": {"hidden_sizes": (8,), "exploration": "epsilon-greedy"},
    "backgammon": {"time_limit": 20, "self_play": False},
    "tic-tac-toe": {"time_limit": 5},
    "acrobot": {"time_limit": 20},
    "catch": {"time_limit": 5, "rows": 6},
    "mountain-car": {"time_limit": 20},
    "pendulum": {"time_limit": 20},
    "bandit": {"arms": 3},
    "bernoulli-bandit": {"arms": 3},
    "cartpole": {"time_limit": 20},
    "cliff-walking": {"time_limit": 20},
    "four-rooms": {"time_limit": 20},
    "gridworld": {"time_limit": 6, "map": "S.H/C.G/S#.", "step_reward": -0.1},
    "inventory": {"time_limit": 20, "capacity": 4},
    "random-walk": {"time_limit": 5},
    "recycling-robot": {"time_limit": 20},
    "table": {"time_limit": 3, "file": random_model(0)},
    "td": {"lambda_": 0.5},
}
# Another value for fields where a generic one would not do.
CHANGES = {
    "means": (0.0, 0.5, 1.0),
    "map": "SG",
    "file": random_model(1),
    "start": "1",
    "hidden_sizes": (9,),
    "buffer_size": 32,
    "learning_starts": 80,
    "max_gradient_norm": 1e-3,
    "huber_delta": 1e-3,
    "target_period": 64,
    "target_policy": (1,) * 9,
    "epsilon": 0.9,
    "epsilon_decay": 0.9,
    "initial_value": 5.0,
    "convolutions": ((2, 2, 1),),
    "network": Linear,
    "optimizer": "optax:sgd",
    "features": "fourier",
    "minibatches": 4,
    "images": "none",
    "learning_rate_decay": 0.5,
}
# What a field needs in order to have an effect.
SWITCHES = {
    "temperature": {"exploration": "boltzmann"},
    "confidence": {"exploration": "ucb"},
    "reward_std": {"exploration": "thompson"},
    "epsilon_start": {"epsilon_decay": 0.5},
    "priority_exponent": {"prioritized": True},
    "importance_exponent": {"prioritized": True},
    "order": {"features": "fourier"},
}
# Environments that only give other defaults to one of the rest.
VARIANTS = [
    "bernoulli-bandit",
    "cliff-walking",
    "four-rooms",
    "frozenlake",
    "frozenlake-8x8",
    "six-cells",
]
# Agents that read their fields by the same code as one of the rest.
AGENT_VARIANTS = ["naf", "linear-q", "expected-sarsa"]
STEPS, NUM_ENVS = 256, 4
KEY = jax.random.key(0)


def make(name):
    return (envs.REGISTRY | agents.REGISTRY)[name](**SETTINGS.get(name, {}))


def home(agent):
    return next(
        env
        for env in ("cartpole", "gridworld", "bandit", "pendulum", "tic-tac-toe")
        if (env, agent) in PAIRS
    )


PAIRS = [(env, agent) for env in envs.REGISTRY for agent in registry.fitting_agents(make(env))]
# Every pair is traced. These are also run: each environment and each agent at least once.
RUN = [(env, "random") for env in envs.REGISTRY] + [(home(x), x) for x in agents.REGISTRY]
RUN = list(dict.fromkeys(RUN))


def changed(part, name):
    declaration, value = declarations(type(part))[name], getattr(part, name)
    if name in CHANGES:
        return part.replace(**{name: CHANGES[name]})
    if isinstance(value, bool):
        return part.replace(**{name: not value})
    if declaration.choices:
        others = (x for x in declaration.choices if x != (value or declaration.choices[0]))
        return part.replace(**{name: next(others)})
    if name == "time_limit":
        return part.replace(time_limit=value - 1)
    return part.replace(**{name: value + 1 if isinstance(value, int) else (value or 1) / 2})


# These runs are tiny, so nearly all of their time is compiling.
@jax.jit(compiler_options={"xla_backend_optimization_level": 0})
def trained(env, agent):
    return jaxrl.train_member(env, agent, KEY, steps=STEPS, num_envs=NUM_ENVS, curve_points=4)


def differ(first, second):
    first, second = (jax.tree.leaves(numbers(tree)) for tree in (first, second))
    same = functools.partial(np.array_equal, equal_nan=True)
    return len(first) != len(second) or not all(map(same, first, second))


@pytest.mark.slow
@pytest.mark.parametrize(("env_name", "agent_name"), RUN)
def test_the_public_checks_pass(env_name, agent_name):
    if agent_name == "random":
        jaxrl.check_env(make(env_name))
    else:
        jaxrl.check_agent(make(agent_name), make(env_name), STEPS, NUM_ENVS)


def quick_unless_a_variant(names):
    slow = [*VARIANTS, "backgammon"]
    return [pytest.param(x, marks=[pytest.mark.slow] * (x in slow)) for x in names]


@pytest.mark.parametrize("name", quick_unless_a_variant(envs.REGISTRY))
def test_outputs_lie_in_the_declared_spaces(name):
    env = make(name)
    steps = record(env, 100, NUM_ENVS)
    for index in np.ndindex(steps.reward.shape):
        assert env.observation_space.contains(steps.observation[index])
        assert env.observation_space.contains(steps.next_observation[index])
        assert env.action_space.contains(steps.action[index])
    chex.assert_trees_all_equal_shapes_and_dtypes(
        steps, jaxrl.Transition.zeros(env, (100, NUM_ENVS))
    )
    assert np.isfinite(steps.reward).all()
    assert not (steps.terminated & steps.truncated).any()
    assert steps.ended.any() == (env.step_limit is not None)
    chained = ~steps.ended[:-1]
    np.testing.assert_allclose(
        steps.observation[1:][chained], steps.next_observation[:-1][chained], atol=1e-6
    )


@pytest.mark.parametrize(
    "name",
    quick_unless_a_variant(
        x for x in envs.REGISTRY if isinstance(make(x), envs.FiniteEnv) and x != "catch"
    ),
)
def test_sampled_transitions_agree_with_the_model(name):
    env = make(name)
    model, steps = jaxrl.model_of(env), record(env, 100, 400)
    np.testing.assert_allclose(model.probability.sum(axis=2)[model.mask], 1, atol=1e-12)
    pairs = steps.observation.ravel(), steps.action.ravel()
    assert model.mask[pairs].all()
    matches = (model.next_state[pairs] == steps.next_observation.reshape(-1, 1)) & (
        model.probability[pairs] > 0
    )
    matches &= np.isclose(model.reward[pairs], steps.reward.reshape(-1, 1), atol=1e-5)
    matches &= model.terminal[pairs] == steps.terminated.reshape(-1, 1)
    assert matches.any(axis=1).all()

    # Outcomes that look alike share a count in proportion to their chances.
    shares, seen = matches * model.probability[pairs], np.zeros(model.probability.shape)
    np.add.at(seen, pairs, shares / shares.sum(axis=1, keepdims=True))
    starts = np.bincount(steps.observation[1:][steps.ended[:-1]], minlength=model.states)
    for counts, chances in ((seen, model.probability), (starts, model.start)):
        expected = counts.sum(axis=-1, keepdims=True) * chances
        assert (np.abs(counts - expected) <= 4.5 * np.sqrt(expected) + 2 * (expected > 0)).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", [x for x in envs.REGISTRY if x not in VARIANTS])
def test_no_field_of_an_environment_is_ignored(name):
    env, agent = make(name), agents.Random()

    def behaviour(env):
        member, curves = trained(env, agent)
        return member.instances, member.episode_reward, curves

    fields = [x for x in env.as_dict() if declarations(type(env))[x].type is not type(None)]
    assert [x for x in fields if not differ(behaviour(env), behaviour(changed(env, x)))] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", [x for x in agents.REGISTRY if x not in AGENT_VARIANTS])
def test_no_field_of_an_agent_is_ignored(name):
    def behaviour(env, agent):
        member, curves = trained(env, agent)
        policy = agent.policy(member.agent_state)
        # What was learned, without the fields that a policy merely carries.
        return (
            member.instances,
            curves,
            policy.network.params if hasattr(policy, "network") else policy,
        )

    def matters(field):
        env, agent = make(home(name)), make(name).replace(**SWITCHES.get(field, {}))
        if field == "standardize" and name == "td-gammon":
            env = CartPoleAhead()
        if field in ("convolutions", "images"):
            env = PendulumImage() if home(name) == "pendulum" else CatchAhead(rows=7)
        other, declared = changed(agent, field), declarations(type(agent))
        other = other.replace(**{x: declared[x].default for x in other.unused()})
        return differ(behaviour(env, agent), behaviour(env, other))

    fields = set(make(name).as_dict()) - {"matmul_precision"}  # which only an accelerator heeds
    assert [x for x in fields if not matters(x)] == []


@pytest.mark.slow
@pytest.mark.parametrize(("env_name", "agent_name"), RUN)
def test_training_keeps_the_shapes_and_gives_a_policy(env_name, agent_name):
    env, agent = make(env_name), make(agent_name)
    start = jax.eval_shape(
        lambda: jaxrl.init_member(env, agent, KEY, steps=STEPS, num_envs=NUM_ENVS)
    )
    member, curves = trained(env, agent)
    chex.assert_trees_all_equal_shapes_and_dtypes(start, member)
    assert int(member.time) * NUM_ENVS == STEPS
    assert not member.diverged
    assert np.isfinite(curves["reward"]).all()

    state = jax.tree.map(lambda x: x[0], member.instances.state)
    action = agent.policy(member.agent_state)(env.observe(state), env.mask(state), KEY)
    assert env.action_space.contains(action)


@pytest.mark.parametrize(("env_name", "agent_name"), PAIRS)
@pytest.mark.slow
def test_every_fitting_pair_traces_in_64_bit_mode(env_name, agent_name):
    with jax.enable_x64(True):
        _, curves = jax.eval_shape(trained, make(env_name), make(agent_name))
    assert curves["reward"].dtype == jnp.float32


def test_the_random_agent_takes_no_illegal_action():
    member, curves = trained(Forbidden(), agents.Random())
    assert not curves["illegal"].any()
    assert member.agent_state(jnp.int32(0), jnp.bool([0, 1, 0]), KEY) == 1


@pytest.mark.parametrize("name", envs.REGISTRY | agents.REGISTRY)
def test_everything_is_documented(name):
    part = make(name)
    (written,) = ast.parse(inspect.getsource(type(part))).body
    assert ast.get_docstring(written)  # without one, `__doc__` is what dataclasses make up
    assert all(field.help.endswith(".") for field in declarations(type(part)).values())
