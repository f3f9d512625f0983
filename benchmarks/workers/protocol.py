"""What the workers share. They run in the peers' environments, so this needs nothing of ours."""

import json
import platform
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any, NamedTuple


class Measurement(NamedTuple):
    steps: int
    seconds: float
    compile_seconds: float  # tracing included
    check: dict[str, float]  # an outcome of the work, to show that every side really did it


def timed(function: Callable[[], Any]) -> tuple[Any, float]:
    """The function's result and its seconds. It must wait for the device itself."""
    started = time.perf_counter()
    return function(), time.perf_counter() - started


def compile_and_time(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float, float]:
    """The result of a JAX function, the seconds of a call and those of compiling it."""
    import jax

    program, compiling = timed(lambda: jax.jit(function).lower(*arguments).compile())
    return *timed(lambda: jax.block_until_ready(program(*arguments))), compiling


def serve(tasks: list[Callable[..., Measurement]], packages: list[str]) -> None:
    """Runs the task that the command line names, and prints its measurement as JSON."""
    task = {task.__name__: task for task in tasks}[sys.argv[1]]
    measurement = task(**json.loads(sys.argv[2]))
    versions = {"python": platform.python_version()} | {name: version(name) for name in packages}
    print(json.dumps(measurement._asdict() | {"versions": versions}))
