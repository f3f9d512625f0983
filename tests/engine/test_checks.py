import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl import InputError, Outcome
from jaxrl.agents import DQN, Random
from tests.probes import Counter


def stepping(result):
    return {"step": lambda self, state, action, noise: result(state + 1)}


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        (stepping(lambda state: (state, 1.0, False)), "should return `state, jaxrl.Outcome"),
        (stepping(lambda state: (state, Outcome(jnp.ones(1), False))), r"reward the shape \(1,\)"),
        (
            stepping(lambda state: (state, Outcome(0, False, metrics={"x": jnp.ones(3)}))),
            "x the shape",
        ),
        (stepping(lambda state: (state, Outcome(0, False, metrics={"steps": 1}))), "named 'steps'"),
        (stepping(lambda state: (state, Outcome(0, False, metrics={"loss": 1}))), "named 'loss'"),
        (
            stepping(lambda state: (jnp.int32(state), Outcome(0, False))),
            r"int\[\] and reset float\[\]",
        ),
        ({"observe": lambda self, state: state[None]}, r"float\[1\], and observation_space says"),
        (stepping(lambda x: (x, Outcome(0, False, metrics={"episode_length": 1}))), "named 'epi"),
        ({"step_limit": None}, "Give episodes a limit"),
    ],
)
def test_a_mistake_in_an_environment_is_named(methods, message):
    with pytest.raises(InputError, match=message):
        jaxrl.train(type("Mine", (Counter,), methods)(), DQN(), steps=2000)


def test_evaluation_plays_the_problem_that_the_member_drew():
    class Drawn(Counter):
        def draw(self, key):
            return self.replace(time_limit=jax.random.randint(key, (), 5, 50))

    member, curves = jaxrl.train_member(Drawn(), Random(), jax.random.key(0), steps=100)
    arguments = Drawn(), member.agent_state, jax.random.key(1)
    np.testing.assert_allclose(
        jaxrl.evaluate(*arguments, member=member)["return"], curves["return"][0]
    )
    with pytest.raises(InputError, match="Pass member="):
        jaxrl.evaluate(*arguments)
