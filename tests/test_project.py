"""The manual and the packaging stay in step with the code."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from benchmarks import presets
from jaxrl.report import reference
from jaxrl.runs import registry
from jaxrl.runs.config import read_config

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_the_page_of_fields_is_current():
    assert (ROOT / "docs/fields.md").read_text() == reference.markdown() + "\n", "run `make docs`"


def test_the_page_of_results_has_every_preset_as_it_was_recorded():
    results = json.loads(presets.RESULTS.read_text())
    assert set(results) == set(registry.presets())
    assert presets.PAGE.read_text() == presets.page(results), "run `make results`"


def test_every_agent_has_a_preset():
    used = {type(read_config(name).points[0].agent) for name in registry.presets()}
    assert used == set(registry.BUILT_IN["agent"].values())


def test_links_lead_to_files():
    links = [
        (page, x) for page in PAGES for x in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    ]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_wheel_holds_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(x.parent.relative_to(ROOT).parts) for x in ROOT.glob("jaxrl/**/__init__.py")}
    assert set(listed) == found | {"jaxrl.configs"}


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("jaxrl.use_all_cores", lambda: None)
    exec("\n".join(examples(page)), {"__name__": __name__})
    assert capsys.readouterr().out
