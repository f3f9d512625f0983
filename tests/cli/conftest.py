import pytest
from typer.testing import CliRunner

from jaxrl.cli import runtime
from jaxrl.cli.commands import app


@pytest.fixture
def jaxrl(monkeypatch, tmp_path):
    """Runs the command line in this process, leaving its global settings alone."""
    monkeypatch.setattr(runtime, "configure", lambda: None)
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False)
