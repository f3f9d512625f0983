"""No sum loses small terms, in a long run or at a large offset."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxrl
from jaxrl import FiniteModel, Outcome, agents, field
from jaxrl.agents.random import RandomPolicy
from jaxrl.core import summation
from jaxrl.envs import ActionRepeat, Bandit, Table
from jaxrl.report.ranking import Ranking
from tests.planning.oracles import linear_program, policy_values, random_model
from tests.probes import OneState, Recorder, record

KEY = jax.random.key(0)
RESOLUTION = float(np.finfo(np.float32).eps)
QUIET = {"evaluation": {"every": 0, "baseline": False}}
seeds = st.integers(0, 2**31 - 1)
shifts = st.sampled_from([0, 1e3, -1e3, 1e6, -1e6])
scales = st.sampled_from([1e-6, 1, 1e3, 1e6])


class Paying(OneState):
    """Pays `first` on the first step of an episode, and `later` on the others."""

    first: float = field(1.0, help="The first reward.")
    later: float = field(1.0, help="The others.")

    afterstate_space = OneState.observation_space

    def afterstate(self, observation, action):
        return jaxrl.Afterstate(observation)

    def step(self, state, action, noise):
        reward = jnp.where(state == 0, self.first, self.later)
        return state + 1, Outcome(reward, False, metrics={"paid": reward})


def moved(model, shift, scale):
    return model._replace(reward=shift + scale * model.reward)


@given(seeds, shifts, scales, st.integers(2, 5000))
@settings(max_examples=6)
def test_sums_are_as_good_as_their_last_digit(seed, shift, scale, count):
    terms = np.float32(shift + scale * np.random.default_rng(seed).uniform(size=count))
    exact = terms.sum(dtype=float)
    running, _ = jax.lax.scan(
        lambda x, term: (x.plus(term), None), summation.KahanSum.of(0.0), terms
    )
    found = (
        running.value,
        jax.jit(summation.stable_sum)(terms),
        np.float64(jax.jit(summation.stable_mean)(terms)) * count,
    )
    np.testing.assert_allclose(found, exact, atol=3 * RESOLUTION * np.abs(terms).sum(), rtol=0)


@given(seeds, shifts, scales, st.sampled_from([0.5, 0.9, 0.99]), st.sampled_from([0, 0.2]))
@pytest.mark.parametrize("method", ["value-iteration", "policy-iteration"])
def test_the_solvers_agree_with_a_linear_program(method, seed, shift, scale, gamma, ending):
    model = moved(random_model(seed, ending), shift, scale)
    size = np.abs(model.reward).max()  # the program's own tolerances are absolute
    exact = size * linear_program(moved(model, 0, 1 / size), gamma)
    solution = jaxrl.solve(model, gamma=gamma, method=method)
    assert solution.converged
    np.testing.assert_allclose(solution.value, exact, atol=1e-7 * size / (1 - gamma), rtol=0)
    earned = policy_values(model, solution.policy, gamma)
    assert np.abs(solution.value - earned).max() <= solution.error_bound < 1e-9 * size / (1 - gamma)
    if not ending:  # then a shift changes no choice, however far it dwarfs the differences
        plain = random_model(seed, ending)
        loss = linear_program(plain, gamma) - policy_values(plain, solution.policy, gamma)
        assert scale * loss.max() <= 2 * solution.error_bound + 1e-7 * scale


def cycle(seed, shift, scale):
    """A model whose steps are certain, so that nothing but rounding limits a learner."""
    generator, states = np.random.default_rng(seed), np.arange(4)
    following = np.stack([(states + 1) % 4, generator.integers(4, size=4)], axis=1)[..., None]
    reward = np.float32(shift + scale * generator.normal(size=(4, 2)))
    return FiniteModel.from_outcomes(following, 1.0, reward)


WANDERING = {"gamma": 0.875, "epsilon": 1.0}  # float32 holds that gamma exactly
LEARNERS = {
    "default": agents.QLearning(**WANDERING),
    "constant": agents.QLearning(learning_rate=0.002, **WANDERING),
    "double": agents.DoubleQLearning(**WANDERING),
    "expected": agents.ExpectedSARSA(**WANDERING),
    "watkins": agents.QLambda(**WANDERING),
    "linear": agents.LinearQ(learning_rate=0.002, learning_rate_decay=0, **WANDERING),
}


def errors_over_time(model, agent, steps, key):
    """The largest error after a hundredth, a tenth and all of the steps, relative to the values."""
    env = Table.of(model)
    exact = jaxrl.solve(model, gamma=agent.gamma, method="policy-iteration").q
    if isinstance(agent, agents.ExpectedSARSA):
        uniform = model.mask / model.mask.sum(axis=1, keepdims=True)
        exact = jaxrl.evaluate_policy(model, uniform, gamma=agent.gamma).q

    @jax.jit
    def tables(key):
        def train(member, _):
            member, _ = jaxrl.train_member(env, agent, member, steps=steps // 100)
            return member, agent.policy(member.agent_state).q_values(jnp.arange(model.states))

        return jax.lax.scan(train, jaxrl.init_member(env, agent, key, steps=steps), length=100)[1]

    errors = np.abs(np.asarray(tables(key))[[0, 9, 99]] - exact[None])[:, model.mask]
    return errors.max(axis=1) / np.abs(exact[model.mask]).max()


@pytest.mark.slow
@pytest.mark.parametrize("name", LEARNERS)
@given(seed=seeds, shift=shifts, scale=scales)
@settings(max_examples=5)
def test_errors_fall_to_the_resolution_of_float32(name, seed, shift, scale):
    errors = errors_over_time(cycle(seed, shift, scale), LEARNERS[name], 4_000_000, KEY)
    assert errors[2] <= 4 * RESOLUTION
    assert (np.diff(errors) <= 4 * RESOLUTION).all()


@pytest.mark.slow
@pytest.mark.parametrize("agent", [agents.QLearning, agents.DoubleQLearning])
@given(seed=seeds, shift=st.sampled_from([1e3, -1e6]), scale=st.sampled_from([1, 1e3]))
@settings(max_examples=4)
def test_with_noisy_rewards_an_offset_costs_no_more_than_its_rounding(agent, seed, shift, scale):
    model = random_model(seed, ending=0)
    ring = (np.arange(model.states) + 1) % model.states
    model.next_state[:, :, 0] = ring[:, None]  # so that every state is visited
    key, learner = jax.random.key(seed), agent(**WANDERING)
    size = np.abs(jaxrl.solve(model := moved(model, shift, scale), gamma=0.875).value).max()
    early, middle, late = size * errors_over_time(model, learner, 8_000_000, key)
    floor = 4 * RESOLUTION * size
    assert late <= max(early / 2, floor) and middle <= max(early, floor)
    assert late <= 0.15 * scale + floor


@pytest.mark.slow
def test_default_q_learning_waits_for_a_slightly_better_future(tmp_path):
    rows = "a,keep,b,1,0,\na,sell,end,1,98.6,true\nb,hold,b,1,1,\n"
    (file := tmp_path / "sale.csv").write_text(
        "state,action,next_state,probability,reward,terminal\n" + rows
    )
    run = jaxrl.train(Table(file=file), agents.QLearning(), steps=5_000_000, seeds=3, **QUIET)
    assert run.summary["points"][0]["scores"] == pytest.approx([99] * 3, abs=0.01)


@pytest.mark.parametrize(
    "agent",
    [
        agents.QLearning(),
        *(
            pytest.param(x, marks=pytest.mark.slow)
            for x in (
                agents.SARSA(n_step=3),
                agents.SARSALambda(),
                agents.LinearSARSA(lambda_=0, learning_rate_decay=0),
                agents.AfterstateLearner(),
                agents.TD(),
            )
        ),
    ],
    ids=lambda x: type(x).__name__,
)
def test_a_small_constant_step_does_not_stall(agent):
    gamma = 1 - 2**-10
    agent = agent.replace(gamma=gamma, learning_rate=0.02)
    train = jax.jit(lambda: jaxrl.train_member(Paying(time_limit=1000), agent, KEY, steps=10**6))
    value = train()[0].agent_state
    table = value.policy.weights if hasattr(value, "policy") else value.table.values
    assert table.ravel()[0] == pytest.approx(1024, rel=1e-6 * getattr(agent, "n_step", 1) ** 4)


@pytest.mark.slow
def test_batch_td_does_not_stall():
    agent = agents.TD(gamma=1 - 2**-10, learning_rate=0.1)
    run = jaxrl.fit(Paying(), agent, record(Paying(), 100), iterations=200_000)
    assert run.policy().values[0] == pytest.approx(1024, rel=1e-6)


@pytest.mark.parametrize("num_envs", [1, pytest.param(200, marks=pytest.mark.slow)])
def test_a_bandit_far_from_zero(num_envs):
    env, agent = Bandit(means=(1e6, 1e6 + 0.5, 1e6 + 1)), agents.BanditLearner(epsilon=0.5)
    run = jaxrl.train(env, agent, steps=400_000, num_envs=num_envs, seeds=3, **QUIET)
    assert run.summary["points"][0]["mean"] - 1e6 == pytest.approx(0.75, abs=0.02)
    assert Ranking(run).rows(run.summary["points"])[1][0][1].startswith("1,000,000.7")
    np.testing.assert_allclose(run.policies[0].values[:, 0] - 1e6, [[0, 0.5, 1]] * 3, atol=0.07)


def test_means_far_from_zero_still_drift():
    steps = record(Bandit(means=(1e6,), drift=0.01, reward_std=0), 2501, num_envs=100)
    assert np.std(steps.reward[-1] - 1e6) == pytest.approx(0.5, rel=0.2)


@pytest.mark.parametrize(
    "agent",
    [agents.Random(), pytest.param(Recorder(rollout_length=2500), marks=pytest.mark.slow)],
    ids=["steps", "rollouts"],
)
def test_returns_and_curves_keep_small_rewards_and_large_offsets(agent):
    env, sweep = Paying(time_limit=5000, first=1e6), {"env.later": [0.01, 1e6 + 0.75]}
    evaluation = {"gamma": 1, "episodes": 300}
    run = jaxrl.train(
        env,
        agent,
        steps=10**6,
        num_envs=100,
        seeds=1,
        curve_points=1,
        sweep=sweep,
        evaluation=evaluation,
    )
    for later, results, curves in zip(sweep["env.later"], run.results, run.curves, strict=True):
        returns = results["return"], results["discounted_return"], curves["return"][0]
        means = results["training_reward"], curves["reward"][0], curves["paid"][0]
        np.testing.assert_allclose(returns, 1e6 + 4999 * later, rtol=2 * RESOLUTION)
        np.testing.assert_allclose(means, (1e6 + 4999 * later) / 5000, rtol=2 * RESOLUTION)


@pytest.mark.slow
def test_the_pure_functions_and_repeated_actions_do_too():
    env = Paying(time_limit=1000, first=1e6 + 0.75, later=1e6 + 0.75)
    _, curves = jaxrl.train_member(env, agents.Random(), KEY, steps=3_000_000, curve_points=3)
    np.testing.assert_allclose(curves["reward"], 1e6 + 0.75, rtol=RESOLUTION)
    repeated = ActionRepeat.around(env, repeat=500)
    results = jaxrl.evaluate(repeated, RandomPolicy(env.action_space), KEY, episodes=1000)
    np.testing.assert_allclose(results["return"], 1e9 + 750, rtol=RESOLUTION)
