"""What was stored in format 1 opens whole. The files were written with JAX 0.10.0 on two devices.

Both runs train a table and a network on one map. One was stopped partway through the network.
"""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxrl
from jaxrl.report.page import write_report

FILES = Path(__file__).parent / "1"
STATES = np.arange(9)


def copied(name, tmp_path):
    return shutil.copytree(FILES / name, tmp_path / name)


def test_a_finished_run_has_its_summary_and_curves():
    run = jaxrl.load(FILES / "finished")
    stored = json.loads((FILES / "finished/summary.json").read_text())
    for key in ("points", "best"):
        for found, then in zip(run.summary[key], stored[key], strict=True):
            assert (found["values"], found["scores"]) == (then["values"], then["scores"])
            assert found["interval"] == pytest.approx(then["interval"])
    rows = np.genfromtxt(FILES / "finished/curves.csv", None, delimiter=",", names=True)
    rewards = np.ravel([curves["reward"] for curves in run.curves])
    np.testing.assert_allclose(rewards, rows["reward"][rows["stage"] == "sweep"], rtol=1e-4)


@pytest.mark.parametrize("point", [0, 1], ids=["table", "network"])
def test_its_policies_are_worth_their_scores(point):
    run = jaxrl.load(FILES / "finished")
    env = run.experiment.points[point].env
    value = jaxrl.evaluate_policy(env, run.policy(point), gamma=0.9).start_value
    assert value == pytest.approx(run.summary["points"][point]["scores"][0], abs=1e-4)
    assert value > 0.5


def test_the_exported_policy_acts_as_the_runs():
    exported = jax.export.deserialize(bytearray((FILES / "network.jax").read_bytes()))
    q = jax.jit(jax.vmap(jaxrl.load(FILES / "finished").policy(1).q_values))(STATES)
    np.testing.assert_array_equal(exported.call(np.int32(STATES)), np.argmax(q, axis=1))


@pytest.mark.slow
def test_an_interrupted_run_goes_on_from_its_checkpoint(tmp_path):
    progress, unbroken = [], jaxrl.load(FILES / "finished")
    run = jaxrl.resume(copied("interrupted", tmp_path), progress=progress.append)
    assert run.finished
    assert progress[0].steps > 10_000  # of which 8,000 are the table's and 2,000 the checkpoint's
    assert run.summary["points"][0]["scores"] == unbroken.summary["points"][0]["scores"]
    rewards = [x.curves[1]["reward"] for x in (run, unbroken)]
    np.testing.assert_array_equal(rewards[0][:, 0], rewards[1][:, 0])
    assert min(run.summary["points"][1]["scores"]) > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("name", ["finished", "interrupted"])
def test_a_report_can_be_made(name, tmp_path):
    assert "network" in write_report(copied(name, tmp_path)).read_text(encoding="utf-8")


def test_another_runs_results_and_edited_steps_are_refused(tmp_path):
    shutil.copy(FILES / "loose-table/results.npz", copied("numbered-table", tmp_path))
    with pytest.raises(jaxrl.InputError, match=r"results\.npz does not fit"):
        jaxrl.load(tmp_path / "numbered-table")
    file = copied("cut-table", tmp_path) / "run.json"
    file.write_text(file.read_text().replace('"steps": 2048', '"steps": 4096'))
    with pytest.raises(jaxrl.InputError, match=r"run\.json: steps"):
        jaxrl.resume(file.parent)


def test_fields_keep_the_meaning_that_they_had():
    assert jaxrl.load(FILES / "features").experiment.points[3].agent.target_step_size == 0.02
    assert jaxrl.load(FILES / "bandit").experiment.points[0].agent.initial_value == 0
    assert not jaxrl.load(FILES / "bandit").experiment.settings.check_observations
    lake = jaxrl.load(FILES / "drawn-lake")
    value = jaxrl.evaluate_policy(lake.member().env, lake.policy()).start_value
    assert value == pytest.approx(lake.summary["points"][0]["mean"]) and value > 0.8
