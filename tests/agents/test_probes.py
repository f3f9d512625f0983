"""Every learner finds the values of a tiny environment that were worked out by hand.

Gamma is 0.8, and an episode starts in one of three places:

| observation | what happens | value |
| 0 | pays 1 and stays, until the time limit | 5, if learning bootstraps through that limit |
| 1 | pays 0 and leads to 2, where the best action is then illegal | 0.8 x the second best |
| 2 | pays according to the action, and terminates into observation 0 | the reward alone |
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl import Box, Discrete, Env, Outcome, agents

KEY = jax.random.key(0)
CONSTRAINED = 3  # the state that looks like 2


class Probe(Env):
    time_limit: int = 2

    observation_space = Discrete(3)
    action_space = Discrete(3)
    afterstate_space = Discrete(9)
    reset_noise = jaxrl.noise.Integer(high=3)
    step_noise = ()

    def reset(self, noise):
        return noise

    def observe(self, state):
        return jnp.minimum(state, 2)

    def mask(self, state):
        return jnp.array([True, True, state != CONSTRAINED])

    def step(self, state, action, noise):
        reward = jnp.select([state == 0, state == 1], [1.0, 0.0], self.pay(action))
        metrics = {"illegal": self.mask(state) is not None and ~self.mask(state)[action]}
        return jnp.where(state == 1, CONSTRAINED, 0), Outcome(reward, state >= 2, metrics=metrics)

    def afterstate(self, observation, action):
        return jaxrl.Afterstate(3 * observation + action)

    def pay(self, action):
        return jnp.float32(action)


class ContinuousProbe(Probe):
    action_space = Box(-1, np.array([3, 1]))
    afterstate_space = None

    def mask(self, state):
        return None

    def pay(self, action):
        return 1 - (action[0] - 2) ** 2 / 4 - (action[0] - 2 + action[1]) ** 2 / 8


# With epsilon 0.5, exploring earns 0.75 where the greedy action earns 1.
GREEDY, EXPLORING = 0.8, 0.8 * 0.75
PENG = 0.8 * (0.2 * 1 + 0.8 * 0.75)  # with lambda 0.8
ACTING = {"gamma": 0.8, "epsilon": 0.5, "epsilon_decay": 0}
LINEAR = ACTING | {"learning_rate": 0.05, "learning_rate_decay": 1}
NETWORK = {"hidden_sizes": (16,), "learning_rate": 0.01, "learning_rate_decay": 1}
PLAIN = ACTING | {"extended": False}
REPLAY = NETWORK | {"n_step": 1, "batch_size": 64, "target_step_size": 0.1}
slow = pytest.mark.slow

CASES = [
    ("q-learning", ACTING, GREEDY),
    ("double-q-learning", ACTING, GREEDY),
    ("sarsa", ACTING, EXPLORING),
    ("expected-sarsa", ACTING, EXPLORING),
    ("sarsa-lambda", ACTING, EXPLORING),
    ("q-lambda", ACTING, GREEDY),
    ("linear-q", LINEAR, GREEDY),
    ("linear-sarsa", LINEAR, EXPLORING),
    ("dqn", PLAIN | REPLAY, GREEDY),
    ("pqn", PLAIN | NETWORK | {"rollout_length": 8, "minibatches": 2, "epochs": 2}, PENG),
    ("afterstate", ACTING, GREEDY),
    (
        "td-gammon",
        ACTING | NETWORK | {"exploration": "epsilon-greedy", "rollout_length": 2},
        EXPLORING,
    ),
    ("nfq", PLAIN | NETWORK | {"updates": 20}, GREEDY),
]
SWITCHES = [
    ({"double": False}, GREEDY),
    ({"n_step": 3}, GREEDY),
    ({"cut_returns": False, "n_step": 3}, EXPLORING),
    ({"reward_scale": 0.3, "huber_delta": 1}, GREEDY),
    ({"dueling": True}, GREEDY),
    ({"layer_norm": False}, GREEDY),
    ({"prioritized": True}, GREEDY),
    ({"extended": True}, GREEDY),
    ({"target_network": False, "target_step_size": None}, GREEDY),
    ({"replay": False, "batch_size": 128}, GREEDY),
    ({"optimizer": "optax:rmsprop"}, GREEDY),
]


def trained(env, agent):
    member, curves = jax.jit(lambda: jaxrl.train_member(env, agent, KEY, steps=64_000))()
    assert not curves["illegal"].any()
    return agent.policy(member.agent_state)


@pytest.mark.parametrize(
    ("name", "settings", "led_to"),
    [
        pytest.param(*case, id=case[0], marks=[slow] * (case[0] not in ("sarsa", "dqn")))
        for case in CASES
    ]
    + [
        pytest.param("dqn", PLAIN | REPLAY | x, value, marks=slow, id=f"dqn {next(iter(x))}")
        for x, value in SWITCHES
    ],
)
def test_action_values(name, settings, led_to):
    policy = trained(Probe(), agents.REGISTRY[name](**settings))
    expected = [[5, 5, 5], [led_to] * 3, [0, 1, 2]]
    np.testing.assert_allclose(jax.vmap(policy.q_values)(jnp.arange(3)), expected, atol=0.05)
    act = jax.jit(jax.vmap(policy, (None, 0, None)))
    assert act(2, jnp.bool([[1, 1, 1], [1, 1, 0], [1, 0, 0]]), KEY).tolist() == [2, 1, 0]


@slow
def test_state_values():
    # Acting uniformly earns 1 with all actions and 0.5 without the best, and both look alike.
    np.testing.assert_allclose(
        trained(Probe(), agents.TD(gamma=0.8)).values, [5, 0.8 * 0.75, 0.75], atol=0.05
    )


@slow
@pytest.mark.parametrize("name", ["ddpg", "naf"])
def test_continuous_actions(name):
    settings = REPLAY | {"gamma": 0.8, "noise_std": 0.3, "hidden_sizes": (32, 32)}
    policy = trained(ContinuousProbe(), agents.REGISTRY[name](**settings))
    np.testing.assert_allclose(jax.vmap(policy.state_values)(jnp.arange(3)), [5, 0.8, 1], atol=0.05)
    assert ContinuousProbe().pay(policy(2, None, KEY)) > 0.95
    assert policy.q_value(2, [1.0, -0.5]) == pytest.approx(1 - 1 / 4 - 2.25 / 8, abs=0.05)


def test_no_learner_is_left_out():
    others = {"td", "ddpg", "naf", "random", "bandit-learner"}  # the last refuses episodes
    assert {name for name, *_ in CASES} | others == set(agents.REGISTRY)
