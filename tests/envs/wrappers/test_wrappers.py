import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl import Outcome, Policy
from jaxrl.agents import QLearning, Random
from jaxrl.config import registry
from jaxrl.envs import ActionRepeat, Bandit, CartPole, Catch, FrameStack, FrozenLake
from jaxrl.planning import has_model
from tests.probes import Counter, Forbidden, record

KEY = jax.random.key(0)


class Rising(Counter):
    """The nth step pays n."""

    def step(self, state, action, noise):
        metrics = {"count": state + 1, "cumulative_steps": 1}
        return state + 1, Outcome(state + 1, state + 1 >= self.ends_at, metrics=metrics)


class Only(Policy):
    def __call__(self, observation, mask, key):
        return jnp.int32(0)


def test_a_stack_never_spans_a_reset():
    steps = record(FrameStack.around(Counter(), frames=3), 4)
    assert steps.observation[:, 0].tolist() == [[0, 0, 0], [0, 0, 1], [0, 1, 2], [0, 0, 0]]
    assert steps.next_observation[2, 0].tolist() == [1, 2, 3]


@pytest.mark.slow
def test_images_stack_as_channels_and_numbers_as_digits():
    plain, stacked = record(Catch(), 5), record(env := FrameStack.around(Catch(), frames=2), 5)
    assert env.observation_space.contains(stacked.observation[0, 0])
    both = np.concatenate([plain.observation, plain.next_observation], axis=-1)
    np.testing.assert_array_equal(stacked.next_observation, both, strict=True)

    plain, stacked = record(FrozenLake(), 50), record(FrameStack.around(FrozenLake(), frames=2), 50)
    assert (stacked.next_observation == 16 * plain.observation + plain.next_observation).all()


@pytest.mark.parametrize("ending", [{"time_limit": 7}, {"time_limit": 100, "ends_at": 7}])
@pytest.mark.slow
def test_repeating_changes_neither_the_reward_nor_the_time_that_is_scored(ending):
    env = ActionRepeat.around(Rising(**ending), repeat=3)
    steps = record(env, 4)
    assert steps.reward[:, 0].tolist() == [1 + 2 + 3, 4 + 5 + 6, 7, 1 + 2 + 3]
    assert steps.ended[:, 0].tolist() == [False, False, True, False]
    assert steps.terminated[2, 0] == ("ends_at" in ending)

    discounted = sum(n * 0.9 ** (n - 1) for n in range(1, 8))
    expected = {"return": 28, "episode_length": 7, "discounted_return": discounted}
    stacked = FrameStack.around(env)
    assert jaxrl.evaluate(stacked, Only(), KEY, 1, gamma=0.9) == pytest.approx(expected)
    _, curves = jaxrl.train_member(env, Random(), KEY, steps=4)
    assert (curves["return"], curves["episode_length"], curves["cumulative_steps"]) == (28, 7, 10)
    assert curves["count"] == (2 + 5 + 7 + 2) / 4


def test_a_repeat_stops_where_its_action_is_illegal():
    steps = record(ActionRepeat.around(Forbidden()), 1, num_envs=30)
    assert (steps.terminated == (steps.action != 2)).all()
    assert (steps.reward == np.where(steps.action == 2, 2, 2 * steps.action)).all()


def test_each_repeat_has_noise_of_its_own():
    env = ActionRepeat.around(jaxrl.envs.RandomWalk(), repeat=2)
    assert set(record(env, 1, num_envs=50).next_observation[0]) == {0, 2, 4}


def test_wrappers_are_named_swept_and_stored_like_any_environment(tmp_path):
    env = FrameStack.around(ActionRepeat.around(FrozenLake(slip=0), repeat=1), frames=2)
    assert registry.find("env", "frozenlake+action_repeat+Frame-Stack") is type(env)
    assert not has_model(env)
    jaxrl.train(
        env, QLearning(), steps=20_000, seeds=1, sweep={"env.goal_reward": [1, 3]}, out=tmp_path
    )
    run = jaxrl.load(tmp_path)
    assert run.experiment.points[0].env == env
    assert [x["mean"] for x in run.summary["points"]] == pytest.approx([0.99**5, 3 * 0.99**5])
    assert 'name = "frozenlake+action-repeat+frame-stack"' in (tmp_path / "config.toml").read_text()


def test_a_drawn_problem_stays_drawn():
    env = FrameStack.around(Bandit())
    assert env.is_drawn and not FrameStack.around(CartPole()).is_drawn
    np.testing.assert_array_equal(env.draw(KEY).inner.means, Bandit().draw(KEY).means)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: FrameStack(frames=2), r"FrameStack.around\(env\)"),
        (lambda: FrameStack.around(FrameStack.around(CartPole())), "both have a field frames"),
        (lambda: FrameStack.around(FrozenLake(), frames=8), "frames: makes more than"),
        (lambda: FrameStack.around(CartPole(), force=-1), "force: -1 is not valid"),
        (lambda: ActionRepeat.around(Bandit()), "repeat: needs episodes"),
        (lambda: registry.find("env", "frame-stack"), "is a wrapper"),
        (lambda: registry.find("env", "catch+frame-stak"), "Did you mean 'frame-stack'"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(jaxrl.InputError, match=message):
        make()


@pytest.mark.parametrize("name", ["frame-stack", "action-repeat"])
def test_a_game_of_two_sides_is_refused(name):
    with pytest.raises(jaxrl.FieldError, match=r"other side|two sides"):
        jaxrl.make_env(f"backgammon+{name}")
    assert not jaxrl.make_env(f"backgammon+{name}", self_play=False).takes_turns


def test_rewards_stay_binary_unless_a_wrapper_may_change_them():
    class Same(jaxrl.envs.Wrapper):
        pass

    class Doubled(jaxrl.envs.Wrapper):
        def step(self, state, action, noise):
            state, outcome = self.inner.step(state, action, noise)
            return state, outcome._replace(reward=2 * outcome.reward)

    found = [
        x.around(jaxrl.envs.BernoulliBandit()).binary_rewards for x in (FrameStack, Same, Doubled)
    ]
    assert found == [True, True, False]
    assert not FrameStack.around(Bandit()).binary_rewards
