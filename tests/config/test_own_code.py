import importlib
import sys

import pytest

import jaxrl
from jaxrl.config.experiment import Experiment
from jaxrl.config.reading import read_config
from jaxrl.config.request import Request
from jaxrl.config.serialization import SerializedExperiment
from jaxrl.config.user_code import modules, sources

FILES = {
    "lake.py": """
import jaxrl, weather
SHARE = 0.5
def unused(): return 1
def halved(x): return SHARE * x  # a comment
class Lake(jaxrl.envs.FrozenLake):
    def _move(self, *arguments):
        state, reward, terminal = super()._move(*arguments)
        return state, halved(reward) - weather.cold(), terminal
""",
    "weather.py": "def cold(): return 0.0",
}


@pytest.fixture
def written(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(old="", new=""):
        for name, text in FILES.items():
            (tmp_path / name).write_text(text.replace(old, new))
            sys.modules.pop(name.removesuffix(".py"), None)
        importlib.invalidate_caches()
        return read_config("frozenlake-q-learning", {"env.name": "lake:Lake"})

    return write


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("0.5", "0.25", ["lake:SHARE"]),
        ("SHARE * x", "SHARE + x + 1", ["lake:halved"]),
        ("0.0", "1.75", ["lake:weather"]),
        ("# a comment", "", []),
        ("return 1", "return 22", []),
    ],
)
def test_a_change_to_what_a_class_names_is_seen(written, old, new, changed):
    before, after = sources(written()), sources(written(old, new))
    assert [name for name in before if before[name] != after[name]] == changed


def test_the_modules_that_a_worker_needs(written):
    assert modules(written()) == {name: text.encode() for name, text in FILES.items()}


def test_policies_are_not_given_for_changed_code(written, tmp_path):
    env = written().points[0].env
    jaxrl.train(env, jaxrl.agents.QLearning(), steps=10, seeds=1, out=tmp_path / "run")
    written("0.5", "0.25")
    assert jaxrl.load(tmp_path / "run").summary["finished"]
    with pytest.raises(jaxrl.InputError, match="lake:SHARE has changed"):
        jaxrl.load(tmp_path / "run").policy()
    assert jaxrl.load(tmp_path / "run", force=True).policy().values.shape == (16, 4)


@pytest.mark.parametrize(
    "constant",
    [
        "[1, 0.5]",
        "{(0, 1): {'a': [0.5]}}",
        "{0.5, 'a'}",
        "jax.numpy.array([0.5])",
        "numpy.float32(0.5)",
        "types.SimpleNamespace(share=0.5)",
        "dataclasses.make_dataclass('Prices', ['share'])(0.5)",
        "functools.partial(max, 0.5)",
        "[scaled]",
    ],
)
def test_a_change_to_any_kind_of_constant_is_seen(tmp_path, monkeypatch, constant):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    text = f"""
import dataclasses, functools, types, jax, jaxrl, numpy
def scaled(x): return {0.5 if "scaled" in constant else 1} * x
PRICES = {constant}
class Shop(jaxrl.envs.FrozenLake):
    PRICES = PRICES
"""

    def digests(number):
        (tmp_path / "shop.py").write_text(text.replace("0.5", number))
        sys.modules.pop("shop", None)
        importlib.invalidate_caches()
        return sources(read_config("frozenlake-q-learning", {"env.name": "shop:Shop"}))

    assert digests("0.5") == digests("0.50") != digests("0.125")


def test_a_cache_that_the_code_fills_is_no_change(written):
    experiment = written("def halved(x):", "SEEN = {}\ndef halved(x): SEEN[id(x)] = 1;")
    before = sources(experiment)
    sys.modules["lake"].halved(1)
    assert sys.modules["lake"].SEEN and sources(experiment) == before


class Inner(jaxrl.agents.DQN):
    n_step: int = 2


HELD = jaxrl.agents.DQN(gamma=0.99)


class Delegating(jaxrl.agents.Random):
    held = jaxrl.agents.DQN()

    def inner_defaults(self):
        return [(x.gamma, x.n_step) for x in (jaxrl.agents.DQN(), Inner(), self.held, HELD)]


def test_an_agent_that_yours_creates_has_the_defaults_that_were_stored():
    values = {"env.name": "cartpole", "agent.name": Delegating, "steps": 8}
    stored = SerializedExperiment(Experiment(Request(values))).document
    stored["defaults"]["dqn"] |= {"gamma": 0.5, "n_step": 5}  # as if they had changed since
    (point,) = Experiment(Request(**stored | {"values": values})).points
    assert point.agent.inner_defaults() == [(0.5, 5), (0.5, 2), (0.5, 5), (0.99, 5)]
    assert Delegating().inner_defaults() == [(0.99, 8), (0.99, 2), (0.99, 8), (0.99, 8)]
