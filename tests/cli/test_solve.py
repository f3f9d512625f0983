import json
from pathlib import Path

import pytest

from jaxrl.report import solution

TABLE = """\
state,action,next_state,probability,reward,terminal
[b]$x^$,go,end,1,2,1
[b]$x^$,wait,[b]$x^$,1,0,0
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("maze.txt").write_text("S#G\n...\n")
    Path("ragged.txt").write_text("S#G\n..\n")
    Path("table.csv").write_text(TABLE)


def test_a_map_shows_its_values_and_arrows(jaxrl):
    lines = jaxrl("solve maze.txt --gamma 0.5 --set env.goal_reward=8").stdout.splitlines()
    assert [line.split() for line in lines[:2]] == [
        ["1.0000", "#", "G"],
        ["2.0000", "4.0000", "8.0000"],
    ]
    assert lines[3:7] == ["↓ # G", "→ → ↑", "", "start value 1 at gamma 0.5"]


def test_a_table_shows_its_names_as_text(jaxrl):
    lines = jaxrl("solve table.csv --gamma 0.5 --picture table.svg").stdout.splitlines()
    assert [line.split() for line in lines[2:4]] == [
        ["[b]$x^$", "2.0000", "go", "2.0000", "1.0000"],
        [],  # the state "end" has no actions to show
    ]
    assert "[b]$x^$: go" in Path("table.svg").read_text()


def test_json_has_nulls_and_a_policy_for_each_step(jaxrl, monkeypatch):
    monkeypatch.setattr(solution, "_JSON_ROWS", 1)
    document = json.loads(jaxrl("solve table.csv --gamma 0.5 --horizon 3 --json").stdout)
    assert document.pop("error_bound") < 1e-12
    assert document == {
        "value": [2, 0],
        "q": [[2, 1], [None, None]],
        "policy": [[0, 0]] * 3,
        "start_value": 2,
        "converged": True,
        "iterations": 3,
        "states": ["[b]$x^$", "end"],
        "actions": ["go", "wait"],
    }


def test_a_picture_of_a_map_is_saved(jaxrl):
    assert jaxrl("solve frozenlake --picture lake.png").exit_code == 0
    assert Path("lake.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "reason"),
    [("recycling-robot --gamma 1", "unbounded reward"), ("frozenlake --max-iterations 3", "Raise")],
)
def test_not_converging_gives_status_1(jaxrl, line, reason):
    result = jaxrl(f"solve {line} --json")
    assert (result.exit_code, json.loads(result.stdout)["converged"]) == (1, False)
    assert reason in result.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ragged.txt", "error: ragged.txt: line 2"),
        ("missing.csv", "error: missing.csv: cannot be read"),
        ("frozenlak", "Did you mean 'frozenlake'"),
        ("cartpole", "no finite model"),
        ("table", "env.file: is required"),
        ("frozenlake --set env.slip=2", "env.slip"),
        ("frozenlake --set gamma=0.9", "Use --gamma"),
        ("frozenlake --gamma nan", "finite"),
        ("frozenlake --picture lake.doc", "should end in .png"),
        ("frozenlake --picture nowhere/lake.png", "folder that exists"),
    ],
)
def test_bad_input_gets_status_2_and_one_message(jaxrl, line, message):
    result = jaxrl(f"solve {line}")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr
