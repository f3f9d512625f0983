"""The tabular agents against the textbook's loops, and against values worked by hand."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxrl
from jaxrl import Budget, Transition, rules
from jaxrl.agents import SARSA, TD, DoubleQLearning, ExpectedSARSA, QLambda, QLearning, SARSALambda
from jaxrl.envs import CliffWalking, GridWorld, RandomWalk, RecyclingRobot, SixCells, Table
from tests.planning.oracles import random_model

KEY = jax.random.key(0)
ENV = Table.of(random_model(3), time_limit=4)
STEADY = {"gamma": 0.9, "epsilon": 0.4, "epsilon_decay": 0}
STEPS = 150


def history(env, agent, steps, key=KEY):
    """Each transition that one instance learned from, and the table after it."""

    class Spy(type(agent)):
        def init(self, key, env, budget):
            return agent.init(key, env, budget), Transition.zeros(env)

        def initial_memory(self, state):
            return agent.initial_memory(state[0])

        def act(self, state, *arguments):
            return agent.act(state[0], *arguments)

        def learn(self, state, memory, transitions, noise):
            state, memory, metrics = agent.learn(state[0], memory, transitions, noise)
            return (state, jax.tree.map(lambda x: x[0, 0], transitions)), memory, metrics

        def policy(self, state):
            return agent.policy(state[0])

    def step(member, _):
        member, _ = jaxrl.train_member(env, spy, member, steps=1)
        state, transition = member.agent_state
        next_action = jax.tree.map(lambda x: x[0], getattr(member.memory, "next_action", None))
        return member, (transition, state.table.values, next_action)

    spy = Spy(**agent.as_dict())
    return jax.lax.scan(step, jaxrl.init_member(env, spy, key, steps=steps), length=steps)[1]


def played(agent):
    steps, tables, next_actions = jax.device_get(jax.jit(lambda: history(ENV, agent, STEPS))())
    assert steps.terminated.any() and steps.truncated.any()
    return [Transition(*row) for row in zip(*steps[:-1], strict=True)], tables, next_actions


def next_value(agent, q, step, next_action):
    legal = q[step.next_observation][step.next_mask]
    if step.terminated:
        return 0
    if isinstance(agent, ExpectedSARSA):
        return 0.4 * legal.mean() + 0.6 * legal.max()
    on_policy = type(agent) in (SARSA, SARSALambda)
    return q[step.next_observation, next_action] if on_policy else legal.max()


@pytest.mark.parametrize(
    "agent",
    [
        QLearning(**STEADY),
        QLearning(n_step=3, learning_rate=0.3, **STEADY),
        SARSA(visit_exponent=1, **STEADY),
        SARSA(n_step=3, learning_rate=0.5, visit_exponent=0.3, **STEADY),
        ExpectedSARSA(n_step=2, initial_value=1, **STEADY),
    ],
    ids=lambda agent: f"{type(agent).__name__}-{agent.n_step}",
)
def test_n_step_methods_equal_a_plain_loop(agent):
    steps, tables, next_actions = played(agent)
    q, visits = np.full(tables.shape[1:], agent.initial_value), np.zeros(tables.shape[1:])
    exponent = agent.visit_exponent or (0 if agent.learning_rate else 0.6)
    for first in range(STEPS - agent.n_step + 1):
        target = 0
        for last in range(first, first + agent.n_step):
            target += 0.9 ** (last - first) * steps[last].reward
            if steps[last].ended:
                break
        action = next_actions[last] if isinstance(agent, SARSA) else None
        target += 0.9 ** (last - first + 1) * next_value(agent, q, steps[last], action)
        pair = steps[first].observation, steps[first].action
        q[pair] += (agent.learning_rate or 1) / (1 + visits[pair]) ** exponent * (target - q[pair])
        visits[pair] += 1
        np.testing.assert_allclose(tables[first + agent.n_step - 1], q, atol=2e-5)
    if isinstance(agent, SARSA):  # the action that it learned from is the one that it then takes
        assert all(
            a.ended or b.action == x
            for (a, b), x in zip(itertools.pairwise(steps), next_actions, strict=False)
        )


def test_double_q_updates_one_table_by_the_other():
    steps, tables, _ = played(DoubleQLearning(learning_rate=0.5, **STEADY))
    chosen = []
    for step, (old, new) in zip(steps[1:], itertools.pairwise(tables), strict=True):
        ((state, own, action),) = np.argwhere(old != new)
        assert (state, action) == (step.observation, step.action)
        values = np.where(step.next_mask, old[step.next_observation, own], -np.inf)
        other = old[step.next_observation, 1 - own][values == values.max()].mean()
        target = step.reward + 0.9 * other * ~step.terminated
        assert new[state, own, action] == pytest.approx(
            (old[state, own, action] + target) / 2, abs=1e-5
        )
        chosen.append(own)
    assert 0.35 < np.mean(chosen) < 0.65


@pytest.mark.parametrize(
    "agent",
    [
        SARSALambda(learning_rate=0.3, **STEADY),
        SARSALambda(trace="accumulating", **STEADY),
        QLambda(learning_rate=0.3, **STEADY),
        QLambda(learning_rate=0.3, variant="peng", trace="accumulating", **STEADY),
    ],
    ids=["replacing", "accumulating", "watkins", "peng"],
)
def test_traces_equal_a_plain_loop(agent):
    steps, tables, next_actions = played(agent)
    q, trace, visits = np.zeros((3, *tables.shape[1:]))
    variant = getattr(agent, "variant", None)
    for time, step in enumerate(steps):
        pair, best = (step.observation, step.action), q[step.observation][step.mask].max()
        action = None if variant else next_actions[time]
        target = step.reward + 0.9 * next_value(agent, q, step, action)
        visits[pair] += 1
        rate = agent.learning_rate or np.maximum(visits, 1) ** -0.6
        trace *= 0 if variant == "watkins" and q[pair] < best else 0.9 * 0.8
        if variant == "peng":
            error = target - q[pair]
            q += rate * (target - best) * trace
            q[pair] += rate * error
            trace[pair] += 1
        else:
            trace[pair] = 1 if agent.trace == "replacing" else trace[pair] + 1
            q += rate * (target - q[pair]) * trace
        trace *= ~step.ended
        np.testing.assert_allclose(tables[time], q, atol=2e-5)


def test_td_lambda_equals_a_plain_loop():
    steps, tables, _ = played(TD(gamma=0.9, lambda_=0.7, learning_rate=0.2, trace="accumulating"))
    value, trace = np.zeros((2, tables.shape[1]))
    for step, table in zip(steps, tables, strict=True):
        trace = 0.9 * 0.7 * trace + np.eye(len(value))[step.observation]
        target = step.reward + 0.9 * value[step.next_observation] * ~step.terminated
        value += 0.2 * (target - value[step.observation]) * trace
        trace *= ~step.ended
        np.testing.assert_allclose(table, value, atol=2e-5)


def taught(agent, values, *steps, num_envs=1):
    """The table after steps of a state, an action, a reward and a next state."""
    state = agent.init(KEY, GridWorld(map="S..."), Budget(100, num_envs))
    state = state._replace(table=state.table._replace(values=jnp.float32(values)))
    memory = jax.vmap(lambda: agent.initial_memory(state), axis_size=num_envs)()
    for observation, action, reward, following in steps:
        step = Transition(observation, None, action, reward, following, None, False, False)
        batch = jax.tree.map(lambda x: jnp.broadcast_to(jnp.array(x), (1, num_envs)), step)
        state, memory, _ = jax.jit(agent.learn)(state, memory, batch, ())
    return np.asarray(state.table.values)


def test_updates_worked_by_hand():
    values = np.zeros((4, 4))
    values[0, 0], values[1], values[2] = 0.45, [0.1, 0.74, 0, 0], [63, 81, 100, 0]
    assert taught(QLearning(gamma=0.98, learning_rate=0.5), values, (0, 0, 0.0, 1))[
        0, 0
    ] == pytest.approx(0.5876)
    assert taught(QLearning(gamma=0.9, learning_rate=1), values, (0, 0, 0.0, 2))[0, 0] == 90


@pytest.mark.parametrize(("action", "moved"), [(0, 0.4), (1, 0)], ids=["greedy", "not greedy"])
def test_watkins_cuts_the_trace_at_an_action_that_is_not_greedy(action, moved):
    values = np.zeros((4, 4))
    values[1] = [0, -1, -1, -1]
    second = 1, action, 1 + values[1, action], 2
    agent = QLambda(gamma=1, lambda_=0.8, learning_rate=0.5)
    assert taught(agent, values, (0, 0, 0.0, 1), second)[0, 0] == pytest.approx(moved)


def test_peng_moves_each_pair_towards_its_lambda_return():
    values = np.random.default_rng(0).normal(size=(4, 4))
    steps = [(0, 1, 1.0, 1), (1, 2, 2.0, 2), (2, 0, 3.0, 3)]
    after = taught(QLambda(variant="peng", gamma=0.9, lambda_=0.5, learning_rate=1), values, *steps)
    maxima = jnp.float32(values[1:].max(axis=1))
    expected = rules.lambda_returns(jnp.float32([1, 2, 3]), jnp.full(3, 0.9), maxima, 0.5)
    np.testing.assert_allclose(after[[0, 1, 2], [1, 2, 0]], expected, rtol=1e-5)


@pytest.mark.parametrize("agent", [QLearning, QLambda])
@pytest.mark.parametrize("num_envs", [64, 200])
def test_instances_that_share_an_entry_move_it_once(agent, num_envs):
    zeros, step = np.zeros((4, 4)), (0, 0, 1.0, 1)
    assert taught(agent(learning_rate=1), zeros, step, num_envs=num_envs)[0, 0] == 1
    # Half of them are paid 1 in another state, and half 3, and then all of them 7.
    half = np.arange(num_envs) % 2
    steps = (2 * half, 0, 1.0 + 2 * half, 1), (0, 0, 7.0, 1)
    averaged = taught(agent(gamma=0, visit_exponent=1), zeros, *steps, num_envs=num_envs)
    assert averaged[[0, 2], 0] == pytest.approx([5, 3])


@jax.jit
def deterministic_history(gamma, goal_reward, key):
    agent = QLearning(gamma=gamma, learning_rate=1, epsilon=1)
    return history(SixCells(goal_reward=goal_reward), agent, 3000, key)


@settings(max_examples=10)
@given(st.floats(0.1, 0.95), st.floats(0.5, 100), st.integers(0, 2**31 - 1))
def test_deterministic_q_learning_rises_to_the_optimum_and_contracts(gamma, goal_reward, seed):
    steps, tables, _ = jax.device_get(
        deterministic_history(gamma, goal_reward, jax.random.key(seed))
    )
    best, slack = jaxrl.solve(SixCells(goal_reward=goal_reward), gamma=gamma).q, 1e-6 * goal_reward
    assert (np.diff(tables, axis=0) >= -slack).all()
    assert (tables <= best + slack).all()
    error, seen = best.max(), set()
    for state, action, table in zip(steps.observation, steps.action, tables, strict=True):
        seen.add((state, action))
        if len(seen) == 20:  # every pair of the five states that are not the goal
            assert np.abs(table - best).max() <= gamma * error + slack
            error, seen = np.abs(table - best).max(), set()
    assert error <= slack


@pytest.mark.slow
def test_learners_reach_the_optimal_values_of_a_model_with_masks():
    agent = QLearning(gamma=0.9, epsilon=1, visit_exponent=0.7)
    (point,) = jaxrl.train(RecyclingRobot(), agent, steps=200_000, seeds=3).summary["points"]
    assert max(point["q_error"]) < 0.15
    assert max(point["optimality_gap"]) < 1e-9


@pytest.mark.slow
def test_the_defaults_learn_a_small_maze_and_the_score_shows_it():
    env = GridWorld(map="S..#.../.#.#.#./.#...#./.####H./......G".replace("......G", "...#..G"))
    trained, untrained = (
        jaxrl.train(env, QLearning(), steps=steps, seeds=3).summary["points"][0]
        for steps in (50_000, 1)
    )
    assert trained["scores"] == pytest.approx([0.99**13] * 3)
    assert untrained["mean"] < 0.05


@pytest.mark.slow
def test_on_the_cliff_q_learning_finds_the_best_path_and_sarsa_earns_more():
    q_learning, sarsa = (
        jaxrl.train(f"cliff-walking-{x}", seeds=6) for x in ("q-learning", "sarsa")
    )
    assert q_learning.experiment.points[0].env == CliffWalking()
    assert q_learning.summary["points"][0]["scores"] == [-13] * 6
    assert max(sarsa.summary["points"][0]["scores"]) <= -15
    assert (
        sarsa.curves[0]["return"][:, 25:].mean()
        > q_learning.curves[0]["return"][:, 25:].mean() + 15
    )


@pytest.mark.parametrize(
    ("env", "policy", "gamma"),
    [
        (RandomWalk(), None, 1),
        (RecyclingRobot(), [[0.5, 0.5, 0], [0.25, 0, 0.75]], 0.5),
        (RecyclingRobot(), [0, 1], 0.5),
    ],
)
@pytest.mark.slow
def test_td_is_graded_against_the_exact_values_of_its_policy(env, policy, gamma):
    agent = TD(gamma=gamma, target_policy=policy, visit_exponent=0.8)
    run = jaxrl.train(env, agent, steps=100_000, seeds=1)
    exact = jaxrl.evaluate_policy(env, policy or [0] * 5, gamma=gamma).value
    (error,) = run.summary["points"][0]["value_error"]
    assert error == pytest.approx(np.abs(run.policy().values - exact).max(), abs=1e-6)
    assert error < 0.05


def test_td_refuses_a_policy_with_an_illegal_action():
    with pytest.raises(jaxrl.FieldError, match=r"agent\.target_policy: .* action 2 in state 0"):
        jaxrl.train(RecyclingRobot(), TD(target_policy=[2, 2]), steps=10)
