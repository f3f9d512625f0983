"""Each usual mistake is found, and named in the terms of whoever made it."""

import itertools
import math

import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl import Afterstate, Box, Discrete, InputError, Outcome, Policy
from jaxrl.agents import QLearning, Random
from jaxrl.envs import RandomWalk
from tests.probes import Counter, Forbidden

COUNT = itertools.count()  # stands for any state outside JAX, such as numpy.random's


def stepping(result, base=Counter):
    return type("Mine", (base,), {"step": lambda self, state, action, noise: result(state)})()


def paying(reward):
    return stepping(lambda state: (state, Outcome(reward(state), False)))


def ahead(result):
    methods = {"afterstate_space": Discrete(2), "afterstate": lambda self, x, action: result(x)}
    return type("Mine", (Forbidden,), methods)()


def agent(**methods):
    return type("Mine", (QLearning,), methods)()


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (
            paying(lambda x: 1 if x > 0 else 0),
            r"(?s)Mine.step uses `if`.*test_checks.py, line \d+: .*1 if x",
        ),
        (paying(np.sin), "Mine.step hands a traced value to NumPy"),
        (paying(math.sin), "Mine.step needs a Python number"),
        (paying(lambda x: [1, 2][jnp.int32(x)]), "Mine.step indexes a Python list"),
        (paying(lambda x: x.nothing), "Mine.step raised AttributeError"),
        (paying(lambda x: x / x), "Mine.step paid nan after action 0 at observation 0"),
        (paying(lambda x: next(COUNT)), "other results for the same noise"),
        (stepping(lambda x: (jnp.float16(x), Outcome(0, False))), r"float16\[\] and reset float"),
        (
            type("Mine", (Counter,), {"observation_space": Box(0, 2, ())})(),
            "gave 3.0, which is outside",
        ),
        (type("Mine", (Counter,), {"action_space": 2})(), "action_space is 2"),
        (type("Mine", (Forbidden,), {"mask": lambda *_: jnp.ones(2, bool)})(), r"be bool\[3\]"),
        (
            type("Mine", (Forbidden,), {"mask": lambda _, x: jnp.full(3, x == 0)})(),
            "no action legal",
        ),
        (stepping(lambda x: (x, Outcome(0, False)), RandomWalk), "which its model rules out"),
        (paying(lambda x: None), "gives reward as None"),
        (stepping(lambda x: (x, Outcome(x > 2, 1.0))), "a float for a flag"),
        (type("Mine", (Counter,), {"reset": lambda s, _: setattr(s, "x", 1)})(), "in the state"),
        (ahead(lambda x: Afterstate(x + 5)), "outside afterstate_space"),
        (ahead(lambda x: Afterstate(x, 0.0, True)), "step does not end it"),
        (type("Mine", (RandomWalk,), {"takes_turns": True})(), "a model has one side"),
        (Counter, "takes an instance"),
    ],
    ids=lambda x: x[:30] if isinstance(x, str) else "",
)
def test_a_mistake_in_an_environment(env, message):
    with pytest.raises(InputError, match=message):
        jaxrl.check_env(env, steps=40)


class Highest(Policy):
    def __call__(self, observation, mask, key):
        return jnp.int32(2)


class Boasting(Policy):
    def __call__(self, observation, mask, key):
        return jnp.int32(0)

    def probabilities(self, observation, mask):
        return jnp.float32([0, 1, 0])


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("mine", "message"),
    [
        (agent(act=lambda *_: 0), "Mine.act should return `memory, action`"),
        (agent(act=lambda s, state, memory, *_: (memory, 0.0)), r"the action float\[\]"),
        (agent(act=lambda s, state, memory, *_: (1, 0)), "Mine.act returns the memory"),
        (agent(act=lambda s, _, m, x, *__: (m, 1 if x else 0)), "Mine.act uses `if`"),
        (agent(learn=lambda s, state, memory, *_: (0, memory, {})), "Mine.learn returns the state"),
        (agent(learn=lambda s, state, memory, *_: (state, memory, None)), "should be a dict"),
        (agent(policy=lambda s, state: state), "should be a jaxrl.Policy"),
        (agent(act=lambda s, state, memory, *_: (memory, 2)), "Mine.act chose an action that its"),
        slow(
            agent(act=lambda s, state, memory, *_: (memory, 7)), "outside action_space, from 0 to 2"
        ),
        slow(agent(policy=lambda *_: Highest()), "Highest.__call__ chose an action that its mask"),
        slow(agent(policy=lambda *_: Boasting()), "Boasting.probabilities should sum to 1, and be"),
        slow(agent(next_value=lambda *_: jnp.float32(jnp.nan)), "not finite"),
        slow(
            agent(next_value=lambda *_: jnp.float32(next(COUNT))),
            "other results for the same noise",
        ),
    ],
    ids=lambda x: x[:30] if isinstance(x, str) else "",
)
def test_a_mistake_in_an_agent(mine, message):
    with pytest.raises(InputError, match=message):
        jaxrl.check_agent(mine, Forbidden(), steps=36)


def test_a_run_names_an_agents_mistake_before_it_writes_anything(tmp_path):
    mine = type("Mine", (Random,), {"learn": lambda self, state, *_: state})()
    with pytest.raises(InputError, match="should return `state, memory, metrics`"):
        jaxrl.train(Counter(), mine, steps=10, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
