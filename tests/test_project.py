"""The manual and the packaging stay in step with the code."""

import inspect
import json
import re
import tomllib
from pathlib import Path

import pytest
import typer

import jaxrl
from benchmarks import page, presets
from benchmarks.cases import cases
from jaxrl import agents
from jaxrl.cli.commands import app
from jaxrl.config import registry
from jaxrl.report import reference

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))]


def test_the_page_of_fields_is_current():
    assert (ROOT / "docs/fields.md").read_text() == reference.markdown() + "\n", "run `make docs`"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("dqn", "`num_envs` defaults to 16."),
        ("pqn", "`num_envs` defaults to 32."),
        ("sarsa", "`num_envs` defaults to 1, and `rollout_length` is fixed at 1."),
    ],
)
def test_list_shows_the_default_rollout_of_an_agent(name, expected):
    assert expected in "".join(map(str, reference.render_entry(name).renderables))


def test_the_api_reference_has_every_public_name():
    text = "".join(x.read_text() for x in ROOT.glob("docs/api/*.md"))
    listed = set(re.findall(r"^::: (\S+)", text, re.MULTILINE))

    def missing(module):
        """A listed module documents its whole `__all__`."""
        for name in getattr(module, "__all__", None) or [x for x in vars(module) if x[0] != "_"]:
            if (path := f"{module.__name__}.{name}") not in listed:
                value = getattr(module, name)
                yield from missing(value) if inspect.ismodule(value) else [path]

    assert list(missing(jaxrl)) == []


def test_the_table_of_other_libraries_has_our_real_defaults():
    sections = re.split(r"^## ", (ROOT / "docs/hyperparameters.md").read_text(), flags=re.MULTILINE)
    for name in ("DQN", "DDPG", "PQN"):
        (section,) = (x for x in sections if x.startswith(f"{name}\n"))
        agent = getattr(agents, name)()
        defaults = agent.as_dict() | {"num_envs": agent.default_num_envs}
        cells = [line.split("|")[-3] for line in section.splitlines() if line.startswith("|")]
        shown = re.findall(r"`(\w+)` \(([\d.,e-]+)\)", " ".join(cells))
        numbers = {x: float(y.replace(",", "")) for x, y in shown if defaults.get(x) is not None}
        assert len(numbers) > 5 and numbers == {x: defaults[x] for x in numbers}


def test_the_page_of_results_has_every_preset_as_it_was_recorded():
    results = presets.recorded()
    assert {*results["presets"], *results["matches"]} == set(registry.presets())
    assert presets.PAGE.read_text() == presets.page(results), "run `make results`"


def test_the_page_of_benchmarks_has_every_case_as_it_was_recorded():
    def recorded(path):
        found = json.loads(path.read_text())["cases"]
        return [((x["section"], x["name"]), x["arguments"], list(x["sides"])) for x in found]

    def defined(backend):
        return [
            ((x.section, x.name), x.arguments, [y.name for y in x.sides]) for x in cases(backend)
        ]

    assert recorded(page.RESULTS) == defined("cpu")
    known = {name: arguments for name, arguments, _ in defined("cpu") + defined("cuda")}
    assert [x for x in recorded(page.GPU_RESULTS) if x[1] != known[x[0]]] == []
    assert page.PAGE.read_text() == page.text(), "run `make docs`"


def test_every_agent_has_a_preset():
    used = {tomllib.loads(x.read_text())["agent"]["name"] for x in registry.presets().values()}
    assert used == set(registry.BUILT_IN["agent"])


def test_the_reference_has_every_command_and_option():
    usage = re.search(r"```text\n(.*?)```", (ROOT / "docs/reference.md").read_text(), re.DOTALL)[1]
    written = {x.split()[0]: set(re.findall(r"--[\w-]+", x)) for x in usage.split("jaxrl ")[1:]}
    assert written == {
        name: {
            x
            for option in command.params
            for x in option.opts + option.secondary_opts
            if x.startswith("--")
        }
        for name, command in typer.main.get_command(app).commands.items()
    }


def test_links_lead_to_files():
    links = [
        (path, x) for path in PAGES for x in re.findall(r"\]\(([^)#:]+)[)#]", path.read_text())
    ]
    assert links
    assert [link for path, link in links if not (path.parent / link).exists()] == []


def test_the_wheel_holds_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(x.parent.relative_to(ROOT).parts) for x in ROOT.glob("jaxrl/**/__init__.py")}
    assert set(listed) == found | {"jaxrl.presets"}


def test_the_manual_names_each_run_that_it_uses_later():
    """`train` appends a number to a default name that is taken, as it is after `make run`."""
    for page_ in PAGES:
        text = "".join(re.findall(r"```.*?```", page_.read_text(), re.DOTALL))
        used = re.findall(r"(?:resume|report|eval|export|backgammon) (runs/[\w-]+)", text)
        assert set(used) <= set(re.findall(r'out[ =]"?(runs/[\w-]+)', text)), page_


def test_only_the_backend_package_asks_for_the_device_or_the_version_of_jax():
    special = re.compile(r"on_cpu|default_backend|__version_info__|\bxla_")
    files = [
        x.relative_to(ROOT) for x in ROOT.glob("jaxrl/**/*.py") if special.search(x.read_text())
    ]
    assert {x.parts[1] for x in files} == {"backend"}
