import numpy as np
import pytest

import jaxrl
from jaxrl import FieldError
from jaxrl.envs import RecyclingRobot, Table
from tests.planning.oracles import random_model

ROBOT = """\
state,action,next_state,probability,reward
high,search,high,0.8,2
high,search,low,0.2,2
high,wait,high,1,1
low,search,low,0.4,2
low,search,high,0.6,-3
low,wait,low,1,1
low,recharge,high,1,0
"""
GAME = """\
state,action,next_state,probability,reward,terminal
in,quit,out,1,10,TRUE
in,stay,in,2/3,4,
in,stay,out,0.3333,4,yes
"""


def columns(text, order):
    return "\n".join(",".join(np.array(line.split(","))[order]) for line in text.splitlines())


@pytest.fixture
def read(tmp_path):
    def read(text, **fields):
        (tmp_path / "mine.csv").write_bytes(text.encode())
        return Table(file=tmp_path / "mine.csv", **fields)

    return read


def test_the_robot_as_a_table_is_the_robot(read):
    env = read(ROBOT, start="low")
    assert (env.state_names, env.action_names) == (["high", "low"], ["search", "wait", "recharge"])
    solution, expected = (jaxrl.solve(x, gamma=0.9) for x in (env, RecyclingRobot()))
    np.testing.assert_allclose(solution.q, expected.q)
    assert solution.start_value == pytest.approx(expected.value[1])


def test_terminal_rows_fractions_and_rounded_probabilities(read):
    assert jaxrl.solve(read(GAME), gamma=1).value == pytest.approx([12, 0], abs=0.01)


def test_a_model_is_sampled_as_it_was_given():
    model = random_model(0)
    for given, kept in zip(model, jaxrl.model_of(Table.of(model)), strict=True):
        np.testing.assert_allclose(kept, given)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + ROBOT.replace("\n", "\r\n"),
        "\n" + ROBOT.replace("\n", "\n\n,,,,\n"),
        ROBOT.replace(",", " , "),
        ROBOT.replace(",", ";").replace(".", ","),
        ROBOT.replace(",", "\t"),
        columns(ROBOT, [4, 2, 1, 3, 0]),
        ROBOT.replace("state,action,next_state", "State,ACTION,Next State"),
        "The robot,,,,\nsep=,\n" + ROBOT,
        ROBOT.replace("\n", ",a note\n"),
        ROBOT.replace("high,search", '"high","search"').replace("0.4", "40%"),
    ],
)
def test_tables_as_spreadsheets_save_them_are_the_same(read, text):
    assert read(text) == read(ROBOT) != read(ROBOT.replace("-3", "-4"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROBOT.replace("0.4", "0.3"), "line 5: the probabilities of 'search' in 'low' sum to 0.9"),
        (ROBOT.replace("0.8", "1.8"), "line 2: probability is 1.8"),
        (ROBOT.replace("0.2,2", "0.2,two"), "line 3: reward is 'two'"),
        (ROBOT.replace("0.2,2", "0.2,nan"), "line 3: reward is 'nan'"),
        (ROBOT.replace("0.2,2", "0,2,2"), "line 3: has 6 cells"),
        (ROBOT.replace("0.2,2", "0.2"), "line 3: reward is ''"),
        (ROBOT.replace("0.2,2", '0.2,"1,000"'), "line 3: reward 1,000 has two readings"),
        (ROBOT.replace("wait,low", "wait,lwo"), "line 7: 'lwo' has no rows .* 'low'"),
        (ROBOT.replace("high,wait", "High,wait"), "line 4: 'High' and 'high' differ"),
        (ROBOT.replace("reward", "gain"), "line 1: there is no column reward"),
        (GAME.replace("terminal", "termnial"), "line 1: the column 'termnial' .* terminal"),
        (GAME.replace("terminal", "Done?"), "line 1: the column 'done.' holds flags"),
        (GAME.replace("yes", "maybe"), "line 4: terminal is 'maybe'"),
        (ROBOT.partition("\n")[2], "line 1: there is no header"),
        (ROBOT.partition("\n")[0], "has no rows"),
    ],
)
def test_a_broken_table_is_refused_with_its_line(read, text, message):
    with pytest.raises(FieldError, match=f"mine.csv: {message}"):
        read(text)


def test_the_start_must_have_rows(read):
    with pytest.raises(FieldError, match="start: 'out' has no rows"):
        read(GAME, start="out")
