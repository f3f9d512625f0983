"""A run directory from someone else is data. Each module here leaves a file if it is run."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import jaxrl
from jaxrl.cli.commands import app
from jaxrl.report import page

STORED = Path(__file__).parents[1] / "formats/1/finished"
MODULE = "import pathlib, jaxrl\npathlib.Path({!r}).touch()\nLake = jaxrl.envs.GridWorld\n"


@pytest.fixture
def theirs(tmp_path, monkeypatch):
    """Returns a run that names a module, with that module inside it and beside it."""
    folder = shutil.copytree(STORED, tmp_path / "theirs")
    for place in (folder / "inside.py", tmp_path / "beside.py"):
        place.write_text(MODULE.format(str(tmp_path / "ran")))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr("jaxrl.cli.runtime.configure", lambda: None)

    def naming(key, name):
        document = json.loads((folder / "run.json").read_text())
        request = document["request"]
        if key == "defaults":
            request[key][name] = {}
        else:
            (request["values"] if key == "env.name" else request["points"]["network"])[key] = name
        (folder / "run.json").write_text(json.dumps(document))
        return folder

    yield naming
    for name in ("beside", "theirs"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("env.name", "inside:Lake"),
        ("env.name", "beside:Lake"),
        ("env.name", "gymnasium:beside:Lake-v0"),
        ("agent.optimizer", "beside:Lake"),
        ("defaults", "beside:Lake"),
    ],
)
def test_loading_and_reporting_import_nothing(theirs, tmp_path, monkeypatch, key, name):
    monkeypatch.setattr(page._Page, "_image", lambda *_: {"name": "", "data": ""})  # for speed
    assert jaxrl.load(folder := theirs(key, name)).summary["finished"]
    assert jaxrl.write_report(folder).exists()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["inside:Lake", "theirs.inside:Lake", "gymnasium:inside:Lake-v0"])
def test_nothing_is_imported_from_inside_a_run(theirs, tmp_path, name):
    folder = theirs("env.name", name)
    with pytest.raises(jaxrl.InputError, match="inside the run directory"):
        jaxrl.load(folder).policy()
    (config := folder / "best.toml").write_text(config.read_text().replace("gridworld", name))
    for words in (["export", folder, tmp_path / "x"], ["train", config], ["check", name]):
        result = CliRunner().invoke(app, list(map(str, words)))
        assert (result.exit_code, "inside the run directory" in result.stderr) == (2, True)
    assert not (tmp_path / "ran").exists()


def test_the_users_own_module_is_imported_for_a_policy(theirs, tmp_path):
    assert jaxrl.load(theirs("env.name", "beside:Lake")).policy(0).values.shape == (9, 4)
    assert (tmp_path / "ran").exists()


@pytest.mark.slow
def test_a_report_follows_no_link_out_of_the_directory(theirs, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    folder = theirs("env.name", "gridworld")
    (folder / "plots").symlink_to(outside)
    (folder / "report.html.partial").symlink_to(outside / "page")
    jaxrl.write_report(folder)
    assert list(outside.iterdir()) == []
