import pytest
from typer.testing import CliRunner

from jaxrl.cli import runtime
from jaxrl.cli.commands import app


@pytest.fixture
def jaxrl(monkeypatch):
    """Runs the command line in this process, leaving its global settings alone."""
    monkeypatch.setattr(runtime, "configure", lambda: None)
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False)
