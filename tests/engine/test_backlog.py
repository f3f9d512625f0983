import threading

import numpy as np
import pytest

import jaxrl
from jaxrl.agents import QLearning
from jaxrl.engine.backlog import Backlog
from jaxrl.envs import FrozenLake


def test_results_are_handed_on_in_order_while_later_jobs_run():
    backlog, second_ran, results = Backlog(2), threading.Event(), []
    backlog.add(lambda: second_ran.wait(60) and "first", results.append)
    backlog.add(lambda: second_ran.set() or "second", results.append)
    assert results == []
    backlog.add(lambda: "third", results.append)
    assert results == ["first"]
    backlog.finish()
    assert results == ["first", "second", "third"]


def test_a_jobs_error_reaches_the_caller():
    backlog = Backlog(1)
    backlog.add(lambda: 1 / 0, print)
    with pytest.raises(ZeroDivisionError):
        backlog.finish()


def test_evaluations_in_the_background_survive_an_interruption(monkeypatch, tmp_path):
    def stop(progress):
        if progress.steps >= 6000:
            raise KeyboardInterrupt

    def train(**options):
        return jaxrl.train(
            FrozenLake(), QLearning(), steps=4000, seeds=3, curve_points=8, **options
        )

    expected = train().curves[0]["q_error"]
    monkeypatch.setattr("jaxrl.engine.cohort.idle_cores", lambda: 4)
    with pytest.raises(KeyboardInterrupt):
        train(out=tmp_path / "run", progress=stop)
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(jaxrl.resume(tmp_path / "run").curves[0]["q_error"], expected)
