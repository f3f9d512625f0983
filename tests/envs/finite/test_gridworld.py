import gymnasium
import numpy as np
import pytest

import jaxrl
from jaxrl import FieldError, envs
from jaxrl.envs import GridWorld

MAP = "S.#\n.HG\n"


def outcomes(model, state, action):
    """The chance of each next state, reward and ending."""
    return merged(zip(*(model[i][state, action].tolist() for i in (1, 0, 2, 3)), strict=True))


def merged(rows):
    chances = {}
    for chance, *outcome in rows:
        chances[*outcome] = chances.get((*outcome,), 0) + chance
    return {outcome: pytest.approx(chance) for outcome, chance in chances.items() if chance}


@pytest.mark.parametrize(
    ("env", "name", "actions"),
    [
        (envs.FrozenLake(), "FrozenLake-v1", [0, 1, 2, 3]),
        (envs.FrozenLake8x8(), "FrozenLake8x8-v1", [0, 1, 2, 3]),
        (envs.CliffWalking(), "CliffWalking-v1", [3, 2, 1, 0]),
    ],
)
def test_the_tables_are_gymnasiums(env, name, actions):
    theirs, model = gymnasium.make(name), jaxrl.model_of(env)
    for state, action in np.ndindex(model.states - 1, 4):  # their cliff goes on after its goal
        assert outcomes(model, state, action) == merged(theirs.unwrapped.P[state][actions[action]])
    np.testing.assert_array_equal(model.start, theirs.unwrapped.initial_state_distrib)
    assert theirs.spec.max_episode_steps in (None, env.step_limit)


def test_walls_holes_goals_cliffs_and_slip():
    rewards = {"step_reward": -1, "goal_reward": 5, "hole_reward": -2, "cliff_reward": -9}
    model = jaxrl.model_of(GridWorld(map="SGS/C.H/.#.", slip=0.2, **rewards))
    assert outcomes(model, 4, 3) == {
        (1, 4, True): 0.8,
        (5, -3, True): 0.1,
        (0, -9, False): 0.05,
        (2, -9, False): 0.05,
    }
    assert outcomes(model, 6, 2) == {
        (6, -1, False): 0.9,
        (0, -9, False): 0.05,
        (2, -9, False): 0.05,
    }
    assert model.start.tolist() == [0.5, 0, 0.5, 0, 0, 0, 0, 0, 0]


def test_the_time_limit_grows_with_the_map():
    assert [GridWorld(map="S#" + "." * n).step_limit for n in (2, 49)] == [100, 500]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffS.#\r\n.HG\r\n",
        "\n\n  S.#  \n\n  .HG\n\n",
        "s f #\nf h g",
        "S;.;#\n.;H;G\n;;\n",
        "S\t.\t#\r.\tH\tG",
        '"S",".","#"\n".","H","G"',
        "S.# / .HG",
    ],
)
def test_maps_as_people_save_them_are_the_same(text, tmp_path):
    (tmp_path / "maze.txt").write_bytes(text.encode())
    assert (
        GridWorld(map=str(tmp_path / "maze.txt"))
        == GridWorld(map=MAP)
        == GridWorld(map=MAP.split())
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("..\n.G", "no line from 1 to 2 has a start"),
        ("S..\n\n..\n", "line 3: has 2 cells, and the first row 3"),
        ("S.\n.X", "line 2: 'X' is not a letter"),
        ("S.X", "line 1: 'X' is not a letter"),
        ("S,,,#\n#,,,G", "line 1: has a blank"),
        ("#S  #\n#  G#", "line 1: has a blank"),
        ("", "has a start"),
        ("mazee.txt", "mazee.txt: cannot be read"),
        (7, "should be the text of a map"),
        ("C" + "S" * 3000, "more than"),
    ],
)
def test_a_broken_map_is_refused_with_its_line(text, message):
    with pytest.raises(FieldError, match=f"map: .*{message}"):
        GridWorld(map=text)


@pytest.mark.parametrize("text", ["S  G\n#  #", "S   G", "S.G \n #.#", ",S,.\n.,G,"])
def test_blanks_in_place_of_cells_are_refused(text):
    with pytest.raises(FieldError, match="blanks in place of cells"):
        GridWorld(map=text)


@pytest.mark.parametrize(
    "text", ["S . #\n. H G", "S.# / .HG", "S.#\n    .HG\n", "S\t.\t#\n.\tH\tG"]
)
def test_blanks_between_and_around_cells_make_no_difference(text):
    assert GridWorld(map=text) == GridWorld(map=MAP)
    assert GridWorld(map="S H G") == GridWorld(map="SHG")


@pytest.mark.parametrize(("text", "said"), [("S../...", True), ("S.#/.#G", True), (MAP, False)])
def test_a_map_on_which_nothing_is_paid_says_so(text, said, caplog):
    solution = jaxrl.solve(GridWorld(map=text.replace("H", ".")))
    assert (solution.converged, solution.start_value == 0) == (True, said)
    assert ("No reward can be reached" in caplog.text) == said
