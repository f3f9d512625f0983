import pytest

from jaxrl import InputError
from jaxrl.agents import DQN, Random
from jaxrl.config import registry
from jaxrl.config.reading import read_config
from jaxrl.envs import CartPole
from tests.probes import Counter, presets

CONFIG = """\
steps = 20_000

[env]
name = "cartpole"
force = 5

[agent]
name = "dqn"
hidden_sizes = [8, 8]

[sweep]
"agent.gamma" = [0.9, 0.99]
"""


@pytest.fixture
def read(tmp_path):
    def read(text=CONFIG, overrides=None, sweep=None, encoding="utf-8"):
        (tmp_path / "mine.toml").write_bytes(text.encode(encoding))
        return read_config(tmp_path / "mine.toml", overrides, sweep)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CONFIG,
        "\ufeff" + CONFIG.replace("\n", "\r\n"),
        CONFIG.replace('"agent.gamma"', "agent.gamma"),
        CONFIG.replace("cartpole", "CartPole").replace("dqn", "DQN").replace("20_000", "2e4"),
    ],
    ids=["plain", "windows", "unquoted key", "typed loosely"],
)
def test_a_config_gives_its_points(read, text):
    points = read(text).points
    assert [(point.env, point.agent) for point in points] == [
        (CartPole(force=5), DQN(hidden_sizes=(8, 8), gamma=gamma)) for gamma in (0.9, 0.99)
    ]
    assert points[0].plan.steps == 20_000


def test_setting_a_swept_key_ends_its_sweep(read):
    assert [point.agent.gamma for point in read(overrides={"agent.gamma": 0.5}).points] == [0.5]


def test_another_agent_drops_the_fields_that_it_lacks(read):
    assert [point.agent for point in read(overrides={"agent.name": "random"}).points] == [Random()]


def test_a_class_is_found_by_its_import_path(read):
    assert read(overrides={"env.name": "tests.probes:Counter"}).points[0].env == Counter()


@pytest.mark.parametrize("name", presets())
def test_presets_are_valid_described_and_named_after_their_environment(name):
    experiment = read_config(name)
    assert name == "breakout-dqn" or name.startswith(
        tuple(
            key
            for key, cls in registry.BUILT_IN["env"].items()
            if cls is type(experiment.points[0].env)
        )
    )
    assert registry.presets()[name].read_text().startswith("# ")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("steps = 20_000", "", "steps: is required"),
        ("20_000", "20.000", "steps: 20.000 has two readings. Write 20_000"),
        ("20_000", '"20.000"', "steps: 20.000 has two readings"),
        ("[8, 8]", "[1.000]", "agent.hidden_sizes: 1.000 has two readings"),
        (
            '"agent.gamma" = [0.9, 0.99]',
            "num_envs.uniform = [1.000, 9.000]",
            "num_envs: .* two readings",
        ),
        ("steps", "stpes", "stpes: unknown key. Did you mean 'steps'"),
        ("force = 5", "gamma = 0.9", "env.gamma: unknown key. Did you mean 'agent.gamma'"),
        ("force = 5", "force = -5", "env.force: -5 .* greater than or equal to 0"),
        ("force = 5", "force = nan", "env.force: nan .* finite"),
        ("force = 5", "force 5", "is not valid TOML: .*line 5"),
        ("[agent]", "[agnet]", "agnet.name: there is no section .* Did you mean 'agent'"),
        ('name = "dqn"', "", "agent.name: is required. Choose from: .*dqn"),
        ('"cartpole"', '"cartpol"', "env.name: 'cartpol' is unknown. Did you mean 'cartpole'"),
        ('"cartpole"', '"nowhere:Env"', "env.name: 'nowhere:Env' cannot be imported"),
        ('"cartpole"', '"pathlib:Path"', "env.name: .* is not a subclass of jaxrl.Env"),
        ("hidden_sizes = [8, 8]", "buffer_size = 100", "agent.batch_size: 128 is more than"),
        ("[0.9, 0.99]", "[]", "agent.gamma: is swept, so it needs a list"),
    ],
)
def test_a_mistake_is_named_with_its_file_key_and_fix(read, old, new, message):
    with pytest.raises(InputError, match=f"mine.toml: {message}"):
        read(CONFIG.replace(old, new))


def test_a_mistake_in_an_override_is_not_blamed_on_the_file(read):
    with pytest.raises(InputError, match=r"^agent\.epsilon: 2 "):
        read(overrides={"agent.epsilon": 2})


def test_a_path_is_relative_to_the_config_and_in_an_override_to_the_working_directory(
    read, tmp_path, monkeypatch
):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    (tmp_path / "maze.txt").write_text("SG")
    (tmp_path / "elsewhere/maze.txt").write_text("GS")
    text = 'steps = 9\nenv = {name = "gridworld", map = "maze.txt"}\nagent.name = "random"\n'
    assert read(text).points[0].env.map.rows == ("SG",)
    assert read(text, {"env.map": "maze.txt"}).points[0].env.map.rows == ("GS",)
    points = read(text + 'sweep."env.map" = ["maze.txt", "S.G"]').points
    assert [point.env.map.rows for point in points] == [("SG",), ("S.G",)]


def test_a_field_without_effect_is_refused_unless_an_override_made_it_so(read):
    text = CONFIG.replace("hidden_sizes = [8, 8]", "epsilon = 0.5")
    assert read(text, {"agent.exploration": "boltzmann"}).points[0].agent == DQN(
        gamma=0.9, exploration="boltzmann"
    )
    both = {"agent.exploration": ["boltzmann", "epsilon-greedy"]}
    assert len(read(text, {"agent.temperature": 3}, both).points) == 4
    with pytest.raises(InputError, match=r"^agent.temperature: has no effect with exploration ="):
        read(text, {"agent.temperature": 3})
    with pytest.raises(InputError, match=r"mine.toml: agent.epsilon: has no effect"):
        read(text.replace("epsilon", 'exploration = "greedy"\nepsilon'), {"seeds": 1})


def test_another_encoding_is_named(read):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read(encoding="utf-16")


def test_three_decimals_are_plain_in_a_float(read):
    assert read(CONFIG.replace("force = 5", "force = 5.000")).points[0].env.force == 5


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("target_update_interval", "target_period"),
        ("exploration_fraction", "epsilon_decay"),
        ("lr", "learning_rate"),
        ("tau", "target_step_size"),
        ("train_freq", "rollout_length"),
        ("end_e", "epsilon"),
    ],
)
def test_another_librarys_name_leads_to_ours(read, theirs, ours):
    with pytest.raises(InputError, match=f"Did you mean 'agent.{ours}'"):
        read(overrides={f"agent.{theirs}": 1})
    with pytest.raises(InputError, match=f"Did you mean '{ours}'"):
        DQN(**{theirs: 1})
