import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl import Afterstate, Discrete, Outcome, Transition, agents
from jaxrl.agents.tabular.afterstates import AfterstateTable
from jaxrl.components.exploration import Memory
from jaxrl.envs import TicTacToe
from jaxrl.envs.games.tic_tac_toe import positions

KEY = jax.random.key(0)


def test_an_exploratory_move_causes_no_backup():
    env, number = TicTacToe(), positions().boards.index
    agent = agents.AfterstateLearner(learning_rate=0.5, epsilon=1.0)
    earlier, seen, best = number("X........"), number("XO......."), number("XO..X....")
    state = agent.init(KEY, env, jaxrl.Budget(10, 1))
    state = state._replace(table=state.table._replace(values=state.table.values.at[best].set(0.9)))
    step = Transition(0, env.mask(0), 0, 0.0, seen, env.mask(seen), False, False)
    steps = jax.tree.map(lambda x: jnp.asarray(x)[None, None], step)

    def learn(draw):
        new, memory, _ = agent.learn(state, Memory(), steps, draw[None])
        return memory.next_action[0], agent.policy(new).values - agent.policy(state).values

    actions, changes = jax.jit(jax.vmap(learn))((jnp.arange(7) + 0.5) / 7)
    assert actions.tolist() == [2, 3, 4, 5, 6, 7, 8]
    expected = np.zeros(changes.shape)
    expected[2, earlier] = 0.5 * (0.9 - 0.5)
    np.testing.assert_allclose(changes, expected, atol=1e-6)


class Nim(jaxrl.Env):
    """Take up to three stones. Whoever takes the last wins, so a multiple of 4 loses."""

    alone: bool = jaxrl.field(False)

    observation_space = afterstate_space = Discrete(8)
    action_space = Discrete(3)

    @property
    def takes_turns(self):
        return not self.alone

    def for_evaluation(self):
        return self.replace(alone=True)

    def reset(self, noise):
        return jax.random.randint(noise, (), 1, 8)

    def observe(self, state):
        return state

    def mask(self, state):
        return jnp.arange(3) < state

    def afterstate(self, observation, action):
        left = jnp.maximum(observation - action - 1, 0)
        return Afterstate(left, jnp.float32(left == 0), left == 0)

    def step(self, state, action, noise):
        left, reward, won = self.afterstate(state, action)
        return left, Outcome(reward, won, passed=None if self.alone else ~won)


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


NETWORK = {
    "hidden_sizes": (32,),
    "learning_rate": 0.01,
    "learning_rate_decay": 1,
    "reward_scale": 1,
}


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("q-lambda", {}),
        slow(
            "td-gammon", NETWORK | {"exploration": "epsilon-greedy", "epsilon": 0.01, "lambda_": 0}
        ),
        slow("afterstate", {}),
        slow("q-learning", {}),
        slow("linear-q", {}),
        slow("sarsa-lambda", {"epsilon": 0.01, "learning_rate": 0.02}),
        slow("double-q-learning", {}),
        slow("dqn", NETWORK | {"n_step": 1}),
        slow("pqn", NETWORK | {"lambda_": 0}),
    ],
)
@pytest.mark.slow
def test_self_play_finds_the_values_of_perfect_play(name, settings):
    agent = agents.REGISTRY[name](gamma=1, **settings)
    member, _ = jax.jit(lambda: jaxrl.train_member(Nim(), agent, KEY, steps=60_000))()
    q = np.array(jax.vmap(agent.policy(member.agent_state).q_values)(jnp.arange(8)))
    for stones in range(1, 8):
        expected = [
            1 if (stones - taken) % 4 == 0 else -1 for taken in range(1, min(3, stones) + 1)
        ]
        if name in ("td-gammon", "sarsa-lambda"):  # which stop learning about the other actions
            assert expected[q[stones, :stones].argmax()] == max(expected)
            assert q[stones, :stones].max() == pytest.approx(max(expected), abs=0.15)
        else:
            np.testing.assert_allclose(q[stones, :stones], expected, atol=0.05)


def test_lambda_returns_change_sides_and_stop_at_each_ending():
    # Stones before each move of one; the afterstate with n stones is worth n / 10.
    policy = AfterstateTable(Nim(), jnp.arange(8) / 10)
    stones = jnp.int32([3, 2, 1, 7, 6, 5, 4])
    won, cut = stones == 1, stones == 6
    steps = Transition(stones, None, 0 * stones, 1.0 * won, None, None, won, cut, ~won)
    errors = agents.TDGammon(lambda_=0.5).errors(policy, steps)
    returns = [-(0.5 * 0.1 + 0.5 * -1), -1, 1, -0.5, 0.5, -0.3]
    np.testing.assert_allclose(
        errors, np.subtract(returns, [0.2, 0.1, 1, 0.6, 0.5, 0.4]), atol=1e-6
    )


def test_a_move_that_keeps_the_turn_keeps_the_sign():
    stones, no = jnp.int32([7, 6, 5]), jnp.zeros(3, bool)
    steps = Transition(stones, None, 0 * stones, 0.0 * stones, None, None, no, no, stones == 6)
    errors = agents.TDGammon(lambda_=1).errors(AfterstateTable(Nim(), jnp.arange(8) / 10), steps)
    np.testing.assert_allclose(errors, [-0.4 - 0.6, -0.4 - 0.5], atol=1e-6)


def test_looking_ahead_in_pieces_misses_no_legal_action():
    class Wide(Nim):
        action_space = afterstate_space = Discrete(40)

        def afterstate(self, observation, action):
            return Afterstate(action)

    policy = AfterstateTable(Wide(), jnp.arange(40.0))
    masks = jnp.tri(40, dtype=bool) & (jnp.arange(40) != 20)[None]
    chosen = jax.jit(jax.vmap(policy, (None, 0, None)))(0, masks, KEY)
    assert chosen.tolist() == [19 if x == 20 else x for x in range(40)]
