"""No default depends on the units of the rewards or of the observations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from examples.problems.navigation import KeyAndDoor
from examples.problems.units import Units
from jaxrl import Box, Discrete, Outcome, agents, envs

KEY = jax.random.key(0)
slow = pytest.mark.slow


class Fingerprinted(Units):
    """Its state has a hash of each action in the episode, and its metrics sum those hashes."""

    def inner_state(self, state):
        return state[0]

    def reset(self, noise):
        return self.inner.reset(noise), jnp.uint32(0)

    def observe(self, state):
        return super().observe(state[0])

    def step(self, state, action, noise):
        following, outcome = super().step(state[0], action, noise)
        digest = (31 * state[1] + jnp.float32(action).view(jnp.uint32).sum()) % 65_521
        return (following, digest), outcome._replace(metrics={"actions": digest})

    @property
    def afterstate_space(self):
        return self.observation_space

    def afterstate(self, observation, action):
        return jaxrl.Afterstate(
            observation * (1 + action), reward=self.reward_factor * action.sum() / 8
        )


SMALL = {"hidden_sizes": (8,)}
REPLAY = SMALL | {"learning_starts": 64, "batch_size": 16, "buffer_size": 512}
CASES = [
    ("dqn", REPLAY),
    ("linear-q", {}),
    ("dqn", REPLAY | {"prioritized": True, "exploration": "boltzmann"}),
    ("pqn", SMALL | {"rollout_length": 4}),
    ("nfq", SMALL | {"rollout_length": 8, "fits": 2, "batch_size": 16}),
    ("ddpg", REPLAY),
    ("naf", REPLAY),
    ("td-gammon", SMALL),
    ("linear-sarsa", {"features": "fourier", "exploration": "boltzmann"}),
]


@pytest.mark.parametrize(
    ("name", "settings"),
    [pytest.param(*x, id=x[0], marks=[slow] * (i > 0)) for i, x in enumerate(CASES)],
)
def test_powers_of_two_change_no_action_of_training(name, settings):
    agent = agents.REGISTRY[name](**settings)
    inner = envs.Pendulum() if name in ("ddpg", "naf") else envs.CartPole()
    ones = np.ones(inner.observation_space.shape)

    @jax.jit(compiler_options={"xla_backend_optimization_level": 0})
    def train(env):
        member, curves = jaxrl.train_member(env, agent, KEY, steps=2048, num_envs=8, curve_points=8)
        policy, observation = agent.policy(member.agent_state), 0.1 * env.factors
        values = getattr(policy, "state_values", None) or policy.q_values
        return curves["actions"], values(observation) / env.reward_factor, curves.get("loss")

    def trained(reward_factor, factors):
        return train(Fingerprinted.around(inner, reward_factor=reward_factor, factors=factors))

    actions, values, loss = trained(1, ones)
    assert values.any()
    for reward_factor, factors in [(2.0**20, ones), (2**-20, 2.0 ** (9 * np.cumsum(ones) - 20))]:
        found = trained(reward_factor, factors)
        np.testing.assert_array_equal(found[0], actions)
        np.testing.assert_array_equal(found[1], values)
        if loss is not None:
            np.testing.assert_array_equal(found[2], loss * reward_factor**2)
    assert (trained(1, 0 * ones)[0] != actions).any()  # The actions do depend on what is seen.


@slow
def test_powers_of_two_change_no_value_that_fit_learns():
    data = jaxrl.collect(env := Units.around(envs.CartPole()), steps=1000)
    scaled = {x: 2.0**12 * y if "observation" in x else y for x, y in data.items()}
    scaled["reward"] = data["reward"] / 2**16
    first, second = (
        jaxrl.fit(env, agents.NFQ(**SMALL), x, iterations=5, seeds=1)
        .policy()
        .q_values(x["observation"])
        for x in (data, scaled)
    )
    assert first.min() > 0
    np.testing.assert_array_equal(first, second * 2**16)


@pytest.mark.parametrize("rule", ["boltzmann", "ucb", "thompson"])
def test_a_bandit_explores_alike_in_any_unit(rule):
    agent = agents.BanditLearner(exploration=rule)

    @jax.jit
    def mean_reward(unit):
        env = envs.Bandit(means=(0.0, unit, unit / 2), reward_std=unit)
        return jaxrl.train_member(env, agent, KEY, steps=2000)[1]["reward"][0] / unit

    assert mean_reward(2.0**-20) == mean_reward(1.0) == mean_reward(2.0**20) > 0.85


@slow
@pytest.mark.parametrize("agent", [agents.DQN(), agents.PQN(), agents.NFQ()], ids=type)
def test_a_bet_is_worth_its_mean(agent, tmp_path):
    (file := tmp_path / "bet.csv").write_text(
        "state,action,next_state,probability,reward,terminal\n"
        "s,safe,end,1,30,true\ns,bet,end,0.1,1000,true\ns,bet,end,0.9,0,true\n"
    )
    run = jaxrl.train(envs.Table(file=file), agent, steps=100_000, seeds=4)
    q = np.mean([run.policy(0, seed).q_values(0) for seed in range(4)], axis=0)
    np.testing.assert_allclose(q, [30, 100], rtol=0.1)


class Cue(jaxrl.Env):
    """Pays 1 for telling which of two numbers is shown."""

    cues: tuple[float, ...] = (0.0, 1.0)
    high: float = jaxrl.field(1e6, static=True)

    action_space = Discrete(2)

    @property
    def observation_space(self):
        return Box(0, self.high, (1,))

    def reset(self, noise):
        return jax.random.randint(noise, (), 0, 2)

    def observe(self, state):
        return jnp.array(self.cues)[state][None]

    def step(self, state, action, noise):
        return state, Outcome(jnp.float32(action == state), True)


@slow
@pytest.mark.parametrize(
    ("env", "agent", "steps"),
    [
        (Cue(), agents.DQN(), 5000),
        (Cue(cues=(20, 40), high=1e38), agents.LinearQ(), 1000),
        (KeyAndDoor(), agents.DQN(), 100_000),
        (KeyAndDoor(), agents.PQN(), 300_000),
    ],
    ids=type,
)
def test_defaults_solve_a_problem_with_loose_bounds_or_a_late_reward(env, agent, steps):
    run = jaxrl.train(env, agent, steps=steps, seeds=3, evaluation={"baseline": False})
    assert run.summary["points"][0]["scores"] == [1, 1, 1]


class Inflation(Cue):
    """The pay doubles every 25 steps of one long episode, to a million times what it was."""

    time_limit: int = 500

    def reset(self, noise):
        return super().reset(noise), 0

    def observe(self, state):
        return super().observe(state[0])

    def step(self, state, action, noise):
        right = jnp.float32(action == state[0])
        outcome = Outcome(right * 2 ** (state[1] / 25), False, metrics={"right": right})
        return (super().reset(noise), state[1] + 1), outcome


@slow
def test_learning_keeps_up_with_a_growing_scale():
    agent = agents.DQN(gamma=0.5, buffer_size=500)
    member, curves = jaxrl.train_member(Inflation(), agent, KEY, steps=16 * 500, curve_points=10)
    assert curves["right"][-3:].min() > 0.9
    assert 2**19 < agent.policy(member.agent_state).q_values([0.0]).max() < 2**22
