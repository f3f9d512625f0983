"""The manual and the packaging stay in step with the code."""

import json
import re
import tomllib
from pathlib import Path

import typer

from benchmarks import page, presets
from benchmarks.cases import cases
from jaxrl.cli.commands import app
from jaxrl.config import registry
from jaxrl.report import reference

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]


def test_the_page_of_fields_is_current():
    assert (ROOT / "docs/fields.md").read_text() == reference.markdown() + "\n", "run `make docs`"


def test_the_page_of_results_has_every_preset_as_it_was_recorded():
    results = presets.recorded()
    assert {*results["presets"], *results["matches"]} == set(registry.presets())
    assert presets.PAGE.read_text() == presets.page(results), "run `make results`"


def test_the_page_of_benchmarks_has_every_case_as_it_was_recorded():
    def recorded(path):
        found = json.loads(path.read_text())["cases"]
        return [(x["name"], x["arguments"], list(x["sides"])) for x in found]

    def defined(backend):
        return [(x.name, x.arguments, [side.name for side in x.sides]) for x in cases(backend)]

    assert recorded(page.RESULTS) == defined("cpu")
    assert [x for x in recorded(page.GPU_RESULTS) if x not in defined("cuda")] == []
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


def test_the_manual_names_each_run_that_it_goes_on_with():
    """`train` numbers a default name that is taken, as it is after `make run`."""
    for page_ in PAGES:
        text = "".join(re.findall(r"```.*?```", page_.read_text(), re.DOTALL))
        used = re.findall(r"(?:resume|report|eval|export|backgammon) (runs/[\w-]+)", text)
        assert set(used) <= set(re.findall(r'out[ =]"?(runs/[\w-]+)', text)), page_
