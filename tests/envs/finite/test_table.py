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


HEADER = GAME.splitlines(keepends=True)[0]
SEMICOLONS = ROBOT.replace(",", ";").replace(".", ",")


def flagged(column, true, false):
    rows = f"a,stop,a,1,5,{true}\na,wait,a,1,1,{false}\n"
    return HEADER.replace("terminal", column) + rows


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
        SEMICOLONS,
        "# columns: state, action, next_state, probability, reward\n" + ROBOT,
        ROBOT.replace("low,wait", '# was 2,"too low\n# see,also,#4\nlow,wait'),
        "#," + ROBOT.replace("\n", "\n7,").removesuffix("7,"),
        ROBOT.replace("reward\n", "reward\n#low,wait,low,1,9\n# from the book, page 52\n"),
        ROBOT.replace("-3", "-3.000"),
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
        (
            ROBOT.replace("high,wait,high,1,1\n", "").replace("d\n", "d\nhihg,wait,high,1,1\n"),
            "line 2: 'hihg' is never led to",
        ),
        (ROBOT.replace("high,wait", "#REF!,wait"), "line 4: '#REF!' may be a name"),
        (GAME.replace("quit,out", "quit,#N/A"), "line 2: #N/A is a spreadsheet's error"),
        (
            f"{HEADER}#1,go,b,1,5,\nb,go,end,1,7,true",
            "line 2: '#1' may be a name or begin a comment",
        ),
        (f"{HEADER}0,wait,0,1,1,\n\uff10,sell,e,1,5,1", "line 3: .* and '0' differ"),
        (flagged("done", "yes", "-"), "line 1: the column 'done' holds flags"),
        (flagged("Ende", "WAHR", "FALSCH"), "line 1: the column 'ende' holds flags"),
        (flagged("is_final", "tak", "nie"), "line 1: the column 'isfinal' holds flags"),
        (
            f"{HEADER}high,wait,high,1,1,false\nhihg,sell,e,1,500,true",
            "line 3: 'hihg' cannot be reached",
        ),
        (
            f"{HEADER}hihg,sell,e,1,500,true\nhigh,wait,high,1,1,false",
            "line 2: 'hihg' .* like 'high'",
        ),
        (f"{HEADER}a b,wait,a b,1,1,\na\xa0b,sell,e,1,5,1", r"line 3: 'a\\xa0b' and 'a b' differ"),
        (f"{HEADER}a b,wait,a b,1,1,\na  b,sell,e,1,5,1", "line 3: 'a  b' and 'a b' differ"),
        (f"{HEADER}a,go on,a,0.5,1,\na,go\u200b on,e,0.5,5,1", "line 3: .* and 'go on' differ"),
        (f"{HEADER}1,wait,1,1,1,\n1.0,sell,e,1,5,1", "line 3: '1.0' and '1' differ"),
        (
            SEMICOLONS.replace(";-3", ";1.500").replace(";0\n", ";20,5\n"),
            "line 6: reward 1.500 has two",
        ),
        (f"{HEADER}a,go,a,1,-12.000,".replace(",", ";"), "line 2: reward -12.000 has two"),
        (
            "from,move,to,p,r\na,go,a,1,1",
            "line 1: has the columns from, move, to, p, r. It needs state,",
        ),
        (
            "state,action,to,p,reward\na,go,a,1,1",
            "line 1: .* It has state, action, to, p, reward, and needs",
        ),
    ],
)
def test_a_broken_table_is_refused_with_its_line(read, text, message):
    with pytest.raises(FieldError, match=f"mine.csv: {message}"):
        read(text)


def test_the_start_must_have_rows(read):
    with pytest.raises(FieldError, match="start: 'out' has no rows"):
        read(GAME, start="out")


def test_numbered_states_and_actions_keep_their_numbers(read):
    rows = "0,0,2,1,0,\n0,1,1,1,0,\n1,0,0,1,1,1\n1,1,0,1,0,1\n2,0,0,1,0,1\n2,1,0,1,5,1\n"
    env = read(HEADER + rows)
    assert jaxrl.solve(env, gamma=0.9).value == pytest.approx([4.5, 1, 5])
    state, action, following, _, reward, terminal = np.genfromtxt(
        rows.splitlines(), delimiter=",", filling_values=0, unpack=True
    )
    model = jaxrl.model_of(env)
    pairs = state.astype(int), action.astype(int), 0  # as `fit` would read the file's own rows
    np.testing.assert_array_equal(model.next_state[pairs], following)
    np.testing.assert_array_equal((model.reward[pairs], model.terminal[pairs]), (reward, terminal))


@pytest.mark.parametrize(
    ("rows", "states"),
    [
        ("1,1,end,1,0,1\n1,0,0,1,0,\n0,0,1,1,1,", ["0", "1", "end"]),
        ("10,1,2,1,0,\n2,0,1,1,0,\n1,0,10,1,1,", ["1", "2", "10"]),
        ("1.0,1,-1.0,1,0,1\n1.0,0,0.0,1,0,\n0.0,0,1.0,1,1,", ["0.0", "1.0", "-1.0"]),
        ("start,1,7,1,0,\n7,0,5,1,1,1", ["start", "7", "5"]),
        ("# 2,1,# 1,1,0,\n# 1,0,b,1,1,1", ["# 2", "# 1", "b"]),
        ("unpaid,1,paid,1,0,\npaid,0,end,1,5,1", ["unpaid", "paid", "end"]),
        ("low,1,low,1,0,\nslow,0,low,1,5,", ["low", "slow"]),
        ("#2,1,#1,1,0,\n# a comment\n#1,0,#2,1,1,", ["#2", "#1"]),
    ],
)
def test_the_order_of_other_names(read, rows, states):
    env = read(HEADER + rows)
    assert (env.state_names, env.action_names) == (states, ["0", "1"])
    assert states[env.start_chances.argmax()] == rows.partition(",")[0]


def test_a_spreadsheets_flags_in_another_language(read):
    assert read(flagged("terminal", "WAHR", "FALSCH")) == read(flagged("terminal", "yes", "-"))
    assert jaxrl.solve(read(flagged("terminal", "VRAI", "FAUX")), gamma=0).value == [5]


def test_what_has_no_effect_is_named(read, caplog):
    read(ROBOT.replace("reward", "reward,source") + "broken,wait,low,1,0,the book\n")
    assert "these columns are ignored: source." in caplog.text
    assert "cannot be reached from 'high': 'broken'." in caplog.text
    read(HEADER + "n/a,go,1,1,0,\n0,go,1,1,0,\n1,go,0,1,1,")
    assert "episodes start in 'n/a', although" in caplog.text


def test_unreachable_states_are_counted_from_the_start(read, caplog):
    text = ROBOT + "broken,wait,low,1,0\n"
    read(text, start="broken")
    read(HEADER + "n/a,go,1,1,0,\n0,go,1,1,0,\n1,go,0,1,1,", start="n/a")
    assert not caplog.text
    read(text, start="low").replace(time_limit=5)
    assert caplog.text.count("cannot be reached from 'low': 'broken'.") == 1
