import io

from rich.console import Console

from jaxrl import ProgressDisplay
from jaxrl.engine import Progress


def shown(**options):
    console = Console(file=io.StringIO(), width=100, **options)
    with ProgressDisplay(console) as display:
        display(Progress("train", 250_000, 1_000_000, 10_000.0, "return", 21.5))
        display(Progress("train", 1_000_000, 1_000_000, 2.5e6, "return", float("nan")))
    return console.file.getvalue()


def test_a_file_gets_plain_lines():
    assert shown().splitlines() == [
        " 25%  10 k steps/s  0:01:15 left  return 21.5",
        "100%  2.5 M steps/s  0:00:00 left  return 21.5",
    ]


def test_a_terminal_gets_a_bar():
    text = shown(force_terminal=True, force_interactive=True, _environ={"TERM": "xterm"})
    assert "━" in text
    assert "2.5 M steps/s" in text
