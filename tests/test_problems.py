"""The example problems keep the contract, and their references score what the results say."""

import jax
import pytest

import jaxrl
from benchmarks import presets, problems
from jaxrl import engine


@pytest.mark.slow
@pytest.mark.parametrize("name", [*problems.TUNED, *problems.HELD_OUT])
def test_a_reference_scores_what_was_recorded(name):
    env, row = jaxrl.make_env(f"examples.problems.{name}"), presets.recorded()["problems"][name]
    engine.check_shapes(env)
    score = jax.jit(lambda: jaxrl.evaluate(env, env.reference, jax.random.key(0), 2000))()["return"]
    assert (score - row["random"]) / (row["reference"] - row["random"]) == pytest.approx(1, abs=0.1)
