import base64
import signal
from html.parser import HTMLParser

import numpy as np
import pytest

import jaxrl
from jaxrl.agents import DQN, QLearning
from jaxrl.envs import FrozenLake
from jaxrl.report import plots
from jaxrl.report.page import _Page
from jaxrl.report.tensorboard import write_tensorboard
from jaxrl.runs.store.directory import Directory

NAME = '<script>alert("$x^$")</script>'


class Page(HTMLParser):
    def __init__(self, directory):
        super().__init__()
        self.tags, self.text, self.images = set(), "", {}
        self.feed(jaxrl.write_report(directory).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        named = dict(attributes)
        assert "href" not in named
        if "src" in named:
            self.images[named["alt"]] = base64.b64decode(
                named["src"].removeprefix("data:image/png;base64,")
            )

    def handle_data(self, data):
        self.text += data


@pytest.mark.slow
def test_the_page_of_a_sweep_holds_every_part_and_keeps_names_as_text(tmp_path):
    points, sweep = (
        {NAME: {}, "other": {"agent.epsilon": 0.5}},
        {"agent.learning_rate": [1e-3, 2e-3, 1e30]},
    )
    agent = DQN(hidden_sizes=(8,))
    run = jaxrl.train(
        FrozenLake(),
        agent,
        steps=3000,
        seeds=2,
        curve_points=5,
        points=points,
        sweep=sweep,
        out=tmp_path,
    )
    page = Page(tmp_path)
    assert NAME in page.text and "script" not in page.tags
    assert f"{run.summary['best'][0]['mean']:.4g}" in page.text and "lear winner" in page.text
    assert "diverged in 2 points. They have no score" in page.text
    expected = {
        "ranking",
        "curve optimality_gap",
        "effect name",
        "heat map name agent.learning_rate",
        "policies",
    }
    assert expected <= page.images.keys()
    assert sorted(page.images.values()) == sorted(
        x.read_bytes() for x in tmp_path.glob("plots/*.png")
    )


def test_an_unfinished_run_shows_its_curves_so_far(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxrl.engine.cohort.CHUNK_SECONDS", 0)

    def stop(progress):
        if progress.steps > progress.total_steps / 2:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        jaxrl.train(FrozenLake(), QLearning(), steps=3000, seeds=2, out=tmp_path, progress=stop)
    page = Page(tmp_path)
    assert "0 of its 2 members are done" in page.text
    assert "curve return" in page.images


@pytest.mark.slow
def test_tensorboard_gets_the_mean_curves(tmp_path):
    from tensorboardX.proto.event_pb2 import Event

    run = jaxrl.train(FrozenLake(), QLearning(), steps=3000, seeds=2, points={"../up": {}})
    write_tensorboard(run, tmp_path / "board")
    (file,) = tmp_path.glob("board/0_.._up/events*")
    content, gaps = file.read_bytes(), []
    while content:  # a length, its checksum, an event and its checksum
        end = 12 + int.from_bytes(content[:8], "little")
        values, content = Event.FromString(content[12:end]).summary.value, content[end + 4 :]
        gaps += [value.simple_value for value in values if value.tag == "optimality_gap"]
    assert gaps == pytest.approx(run.curves[0]["optimality_gap"].mean(axis=0).tolist())


@pytest.mark.slow
def test_a_point_with_a_diverged_seed_is_not_drawn_as_the_best(tmp_path):
    sweep = {"agent.epsilon": [0.1, 0.2], "agent.gamma": [0.9, 0.99]}
    jaxrl.train(
        FrozenLake(), QLearning(), steps=3000, seeds=2, sweep=sweep, confirm_points=0, out=tmp_path
    )
    directory = Directory(tmp_path)
    run = directory.read()
    arrays = run.members.populations["sweep-0"]
    arrays["diverged"][0], arrays["result/discounted_return"][:2] = True, (np.nan, 99)
    directory.read = lambda: run
    page = _Page(directory)
    (values,), means = page._with("agent.epsilon")
    (axes,) = plots.effect("epsilon", values, means, "score").axes
    assert axes.get_ylim()[1] < 1
    assert [len(x.get_xdata()) for x in axes.lines if x.get_marker() == "x"] == [1]
    heat = plots.heat_map(list(sweep), *page._with(*sweep), "score").axes[0].images[0].get_array()
    assert (heat.mask.sum(), heat.max() < 1) == (1, True)
    assert page._order[-1] == 0 and page._label(0).startswith("1 of 2 diverged")
