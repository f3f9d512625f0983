"""Every example, docstring example and code block of the manual runs."""

import dataclasses
import doctest
import importlib.util
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from jaxrl.backend.compiler import compiler_options
from jaxrl.cli.commands import app
from jaxrl.config.experiment import Experiment
from jaxrl.config.reading import read_config

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
MOST = {"steps": 2048, "iterations": 4, "seeds": 2, "samples": 2, "evaluation.episodes": 2}
FULL_SIZE = Experiment.__init__


def blocks(page):
    """Returns the language, the file name and the text of each code block."""
    pattern = r'^```(\w*)(?: title="(\S+)")?\n(.*?)^```'
    found = re.findall(pattern, page.read_text(), re.DOTALL | re.MULTILINE)
    assert 2 * len(found) == page.read_text().count("```"), (
        f'{page}: a fence must be ```LANGUAGE, optionally with title="FILE"'
    )
    return found


@pytest.fixture
def small(monkeypatch):
    def shrunk(self, request):
        values = {"seeds": 2, "confirm_seeds": 6, "evaluation.episodes": 2} | request.values
        values |= {
            key: min(values[key] or most, most) for key, most in MOST.items() if values.get(key)
        }
        FULL_SIZE(self, dataclasses.replace(request, values=values))

    monkeypatch.setattr(Experiment, "__init__", shrunk)
    # Such runs are too brief to repay optimizing their programs.
    monkeypatch.setattr("jaxrl.backend.layout.compiler_options", lambda _: compiler_options(True))


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.setattr("jaxrl.use_all_cores", lambda: None)
    monkeypatch.setattr("jaxrl.cli.runtime.configure", lambda: None)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


def run_command(words):
    """Runs a command, or only checks it if it would install, take minutes or need a cluster."""
    if words[0] == "jaxrl":
        arguments = words[1 : words.index(">")] if ">" in words else words[1:]
        result = CliRunner().invoke(app, arguments + ["--dry-run"] * ("--ray" in words))
        assert result.exit_code == 0, (words, result.output, result.exception)
    elif words[0] == "make":
        subprocess.run([*words, "--dry-run"], cwd=ROOT, check=True, capture_output=True)
    elif words[:2] == ["pip", "install"]:
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        assert words[2] in [".", *(f".[{x}]" for x in extras["optional-dependencies"])]
    elif words[0] == "python":
        subprocess.run([sys.executable, *words[1:3], "--help"], cwd=ROOT, check=True)
    else:
        assert words[:2] == ["ray", "start"]


def marked(page):
    needs = any("gymnax:" in text for _, _, text in blocks(page))
    return pytest.param(page, id=page.name, marks=[pytest.mark.gymnax] * needs)


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize("page", [marked(page) for page in PAGES if blocks(page)])
def test_the_blocks_of_a_page_run_in_order(page, monkeypatch):
    namespace = {"__name__": __name__}
    for language, title, text in blocks(page):
        if title:
            Path(title).write_text(text)
            importlib.invalidate_caches()
        if language == "python":
            exec(text, namespace)
        elif language == "toml":
            Path("block.toml").write_text(text)
            with monkeypatch.context() as patch:  # a config is only validated, so as it stands
                patch.setattr(Experiment, "__init__", FULL_SIZE)
                assert read_config("block.toml").points
        elif language == "sh" and text.startswith("#!"):
            subprocess.run(["bash", "-n"], input=text, text=True, check=True)
        elif language == "sh":
            for line in text.splitlines():
                run_command(shlex.split(line, comments=True))
        else:
            assert title or language == "text", f"a block of {language!r} would go untested"


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda x: x.name)
def test_an_example_runs(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert re.search(r"\d", printed := capsys.readouterr().out) and "nan" not in printed


def modules_with_examples():
    files = [x for x in sorted(ROOT.glob("jaxrl/**/*.py")) if ">>> " in x.read_text()]
    names = (".".join(x.relative_to(ROOT).with_suffix("").parts) for x in files)
    return [name.removesuffix(".__init__") for name in names]


@pytest.mark.parametrize("name", modules_with_examples())
def test_the_docstring_examples_of_a_module_give_their_output(name):
    """They run at full size, since they show their results."""
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    result = doctest.testmod(importlib.import_module(name), optionflags=flags)
    assert result.attempted and not result.failed
