"""Dictionary observations, through each part of the product."""

import chex
import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen as nn
from gymnasium.utils.env_checker import check_env

import jaxrl
from jaxrl import Box, Dict, Discrete, InputError, Outcome, agents, envs
from jaxrl.interop.gymnasium import GymnasiumEnv, GymnasiumVectorEnv

KEY = jax.random.key(0)
slow = pytest.mark.slow


class Parity(jaxrl.Env):
    """Pays 1 for the parity of the sum of two dice, so that both entries are needed."""

    observation_space = Dict({"red": Discrete(3), "blue": {"die": Discrete(2)}})
    action_space = Discrete(2)
    afterstate_space = Dict({"seen": observation_space, "said": action_space})

    def reset(self, noise):
        return jax.random.randint(noise, (2,), 0, jnp.array([3, 2]))

    def observe(self, state):
        return {"red": state[0], "blue": {"die": state[1]}}

    def step(self, state, action, noise):
        return state, Outcome(jnp.float32(action == state.sum() % 2), True)

    def afterstate(self, observation, action):
        return jaxrl.Afterstate({"seen": observation, "said": action})


class Mixed(Parity):
    """The same, with a leaf of each kind. The image shows the red die, and the level the blue."""

    observation_space = Dict(
        {"view": Box(0, 1, (5, 5), np.uint8), "tank": {"level": Box(0, np.inf), "day": Discrete(7)}}
    )
    afterstate_space = Dict({"seen": observation_space, "said": Discrete(2)})

    def observe(self, state):
        view = jnp.zeros((5, 5), jnp.uint8).at[state[0], 2].set(1)
        return {"view": view, "tank": {"level": 5000 + 0.25 * state[1], "day": jnp.int32(3)}}


class Steered(Mixed):
    action_space = Box(0, 1)
    afterstate_space = None

    def step(self, state, action, noise):
        return state, Outcome(1 - (action - state.sum() % 2) ** 2, True)


class Modelled(Parity):
    def model(self):
        red, blue = np.indices((3, 2), np.int32).reshape(2, -1)
        rewards = np.eye(2)[(red + blue) % 2]
        model = jaxrl.FiniteModel.from_outcomes(
            np.zeros((6, 2, 1)), 1, rewards, True, start=np.full(6, 1 / 6)
        )
        return model._replace(observation={"red": red, "blue": {"die": blue}})


class ByName(nn.Module):
    @nn.compact
    def __call__(self, observation):
        features = jnp.append(observation["view"][:, 2], observation["tank"]["level"])
        return nn.Dense(2)(nn.relu(nn.Dense(32)(features)))


SMALL = {"hidden_sizes": (32,), "convolutions": ((2, 3, 1),)}
LEARNERS = [
    (Parity(), agents.QLearning()),
    (Mixed(), agents.DQN(**SMALL)),
    (Parity(), agents.SARSA(n_step=2)),
    (Parity(), agents.DoubleQLearning()),
    (Parity(), agents.QLambda()),
    (Parity(), agents.AfterstateLearner()),
    (Parity(), agents.LinearQ()),
    (Mixed(), agents.LinearSARSA()),
    (Mixed(), agents.DQN(network=ByName)),
    (Mixed(), agents.PQN(**SMALL)),
    (Mixed(), agents.NFQ(**SMALL)),
    (Mixed(), agents.TDGammon(**SMALL, exploration="epsilon-greedy", rollout_length=1)),
    (Steered(), agents.NAF(**SMALL, layer_norm=True, updates=2)),
    (envs.FrameStack.around(Mixed(), frames=2), agents.DQN(**SMALL)),
]


@pytest.mark.parametrize(
    ("env", "agent"),
    [
        pytest.param(*x, id=type(x[1]).__name__, marks=[slow] * (i > 0))
        for i, x in enumerate(LEARNERS)
    ],
)
def test_an_agent_learns_from_every_entry_and_is_exported(env, agent):
    member, _ = jax.jit(lambda: jaxrl.train_member(env, agent, KEY, steps=12_288))()
    policy = agent.policy(member.agent_state)
    states = jax.vmap(env.reset)(jax.random.split(KEY, 32))
    dice = getattr(states, "inner", states)
    batch = jax.device_get(jax.vmap(env.observe)(states))
    np.testing.assert_array_equal(np.round(policy(batch)), dice.sum(axis=1) % 2)
    assert round(float(policy(jax.tree.map(lambda x: x[0].tolist(), batch)))) == dice[0].sum() % 2
    exported = jax.export.deserialize(jaxrl.export_policy(env, policy, keys=False).serialize())
    np.testing.assert_allclose(exported.call(batch), policy(batch), atol=1e-5)


def test_the_space():
    space = Mixed.observation_space
    assert space == Dict(dict(reversed(list(space.items())))) != Parity.observation_space
    assert len({space, Dict(space)}) == 1 and list(space) == ["tank", "view"]
    observation = Mixed().observe(np.int32([2, 1]))
    observation["tank"]["level"] = np.float32(1)
    assert space.contains(observation)
    assert not space.contains(observation | {"more": 1}) and not space.contains(0)
    assert not space.contains(observation | {"view": 2 * observation["view"] + 2})


@pytest.mark.parametrize(
    "spaces",
    [
        {},
        [Discrete(2)],
        {1: Discrete(2)},
        {"a.b": Discrete(2)},
        {"a": gymnasium.spaces.Discrete(2)},
    ],
)
def test_a_meaningless_space_is_refused(spaces):
    with pytest.raises(InputError, match="Dict"):
        Dict(spaces)


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        ({"red": 0}, "needs observation.blue.die.$"),
        (4, "and cannot take observation."),
        ({"red": 3, "blue": {"die": 0}}, "observation.red is a whole number from 0 to 2"),
        ({"red": [0, 1], "blue": {"die": 0}}, "batch shapes"),
    ],
)
def test_a_policy_names_what_is_wrong_with_an_observation(observation, message):
    agent = agents.QLearning()
    with pytest.raises(InputError, match=message):
        agent.policy(agent.init(KEY, Parity(), jaxrl.Budget(1, 1)))(observation)


def test_a_policy_takes_plain_numbers_and_keys_for_a_batch_and_refuses_the_meaningless():
    agent = agents.LinearQ(tilings=1)
    policy = agent.policy(agent.init(KEY, envs.MountainCar(), jaxrl.Budget(1, 1)))
    assert policy([7_200_000_000, 0], [False, True, True]) == 1
    keys = jax.random.split(KEY, 20)
    tied = np.zeros((20, 2))
    np.testing.assert_array_equal(policy(tied, key=keys), jax.vmap(policy)(tied, None, keys))
    for arguments, message in [
        (([np.nan, 0],), "finite"),
        (([0, 0], KEY), "mask"),
        (([0, 0], [True]), "mask"),
    ]:
        with pytest.raises(InputError, match=message):
            policy(*arguments)


def test_a_discrete_entry_is_stacked_frame_by_frame():
    env = envs.FrameStack.around(Counting(), frames=3)
    assert env.observation_space["red"] == Dict(dict.fromkeys(["00", "01", "02"], Discrete(3)))
    state, _ = env.step(env.reset(KEY), 0, KEY)
    assert env.observe(state)["red"] == {"00": 0, "01": 0, "02": 1}


class Counting(Parity):
    def reset(self, noise):
        return jnp.zeros(2, int)

    def step(self, state, action, noise):
        return state + 1, Outcome(0.0, False)


class Overflowing(Parity):
    def observe(self, state):
        return super().observe(state + jnp.array([1, 0]))


class Misnamed(Parity):
    def observe(self, state):
        return {"red": state[0], "blue": state[1]}


def test_the_checks_name_the_entry():
    with pytest.raises(InputError, match="observation 3, and its entry 'red' is Discrete"):
        jaxrl.train_member(Overflowing(), agents.QLearning(), KEY, steps=64)
    with pytest.raises(InputError, match="gave 3 for 'red', which is outside"):
        jaxrl.check_env(Overflowing())
    with pytest.raises(InputError, match=r"observation_space says \{blue: \{die"):
        jaxrl.check_env(Misnamed())
    with pytest.raises(InputError, match="needs discrete observations"):
        jaxrl.init_member(Mixed(), agents.QLearning(), KEY, steps=64)


@slow
def test_the_public_checks_pass():
    jaxrl.check_env(Mixed())
    jaxrl.check_agent(agents.DQN(**SMALL), Mixed())


@slow
@pytest.mark.parametrize("agent", [agents.NFQ(hidden_sizes=(32,)), agents.TD()], ids=type)
def test_collected_data_are_saved_and_fitted(agent, tmp_path):
    data = jaxrl.collect(env := Modelled(), steps=2000)
    assert data["next_observation.blue.die"].shape == (2000,)
    np.savez(tmp_path / "data.npz", **data)
    jaxrl.fit(env, agent, tmp_path / "data.npz", iterations=20, seeds=1, out=tmp_path / "run")
    run = jaxrl.load(tmp_path / "run")
    assert run.results[0]["optimality_gap"] == pytest.approx(0.5 * isinstance(agent, agents.TD))
    nested = jaxrl.Transition.of_columns(data)._asdict()
    again = jaxrl.fit(env, agent, nested, iterations=20, seeds=1)
    chex.assert_trees_all_equal(again.policy(), run.policy())
    del data["observation.red"]
    with pytest.raises(InputError, match=r"data\.observation\.red: is required"):
        jaxrl.fit(env, agent, data, iterations=1)


@slow
def test_gymnasium_accepts_the_adapters():
    check_env(single := GymnasiumEnv(Mixed(), render_mode="rgb_array"), skip_render_check=True)
    assert single.render().ndim == 3
    vector = GymnasiumVectorEnv(Mixed(), 3)
    assert vector.reset(seed=0)[0] in vector.observation_space
    assert vector.step([0, 1, 0])[0] in vector.observation_space
