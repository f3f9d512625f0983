"""The commands. Each imports what it needs when it runs, so that `--help` does not wait for JAX."""

import contextlib
import io
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

app = typer.Typer(
    help="Train populations of reinforcement-learning agents in JAX.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key, as in agent.gamma=0.98."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document, not a table.")]


@app.command()
def train(
    config: Annotated[
        str, typer.Argument(metavar="PRESET|CONFIG.toml", help="See `jaxrl list` for the presets.")
    ],
    assignments: Assignments = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=V1,V2", help="Try each value, in all combinations."),
    ] = None,
    seeds: Annotated[int | None, typer.Option(metavar="N", help="Members for each point.")] = None,
    as_json: AsJson = False,
) -> None:
    """Train a population and grade each member's final greedy policy."""
    with _exit_codes():
        from jaxrl.cli import arguments, runtime
        from jaxrl.report.progress import ProgressDisplay
        from jaxrl.report.summary import render_summary
        from jaxrl.runs.config import read_config
        from jaxrl.runs.training import run_experiment

        runtime.configure()
        overrides = arguments.assignments(assignments or [])
        if seeds is not None:
            overrides["seeds"] = seeds
        with contextlib.redirect_stdout(sys.stderr):  # a user's own environment may print
            experiment = read_config(config, overrides, arguments.sweeps(sweep or []))
            with ProgressDisplay() as display:
                summary = run_experiment(experiment, display).summary
        if as_json:
            print(json.dumps(summary, allow_nan=False))
        else:
            _console(wrap=False).print(render_summary(summary))
        if all(point["mean"] is None for point in summary["points"]):
            typer.echo("error: every member diverged.", err=True)
            raise typer.Exit(FAILED)


@app.command()
def solve(
    problem: Annotated[str, typer.Argument(metavar="ENV|MAP.txt|TABLE.csv", help="What to solve.")],
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="env.KEY=VALUE", help="Change a field, as in env.slip=0.2."),
    ] = None,
    gamma: Annotated[float, typer.Option(metavar="G", help="Discount, from 0 to 1.")] = 0.99,
    horizon: Annotated[
        int | None, typer.Option(metavar="H", help="Count this many steps, not all.")
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="value-iteration or policy-iteration.")
    ] = "value-iteration",
    max_iterations: Annotated[
        int, typer.Option(metavar="N", help="Give up after this many.")
    ] = 100_000,
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw it, as .png, .svg or .pdf.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find the optimal values and policy of a finite environment, exactly."""
    with _exit_codes():
        from jaxrl import planning
        from jaxrl.cli import arguments, runtime
        from jaxrl.report import pictures, solution
        from jaxrl.runs.config import read_env

        runtime.configure()
        choices: dict[str, Any] = {"method": method, "max_iterations": max_iterations}
        solver = planning.Solver(gamma=gamma, horizon=horizon, **choices)
        if picture:
            pictures.check_path(picture)
        with contextlib.redirect_stdout(sys.stderr):
            env = read_env(problem, arguments.assignments(assignments or []))
            solved = planning.solve(env, **solver.as_dict())
        if as_json:
            solution.write_json(env, solved, sys.stdout)
        else:
            _console(wrap=False).print(solution.render_solution(env, solved, solver))
        if picture:
            pictures.save_solution(env, solved, picture)
        if not solved.converged:
            typer.echo(f"error: {solution.why_not_converged(solved)}", err=True)
            raise typer.Exit(FAILED)


@app.command("list")
def list_names(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Show this one.")] = None,
) -> None:
    """List the environments, agents and presets, or the fields of one."""
    with _exit_codes():
        from jaxrl.cli import runtime
        from jaxrl.report import reference

        runtime.configure()
        _console().print(reference.render_entry(name) if name else reference.render_index())


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # for arrows and users' names, also in a pipe
    app(prog_name="jaxrl")


def _console(wrap: bool = True) -> Console:
    """Standard output. Only prose is wrapped, and only on a terminal."""
    return Console(width=None if wrap and sys.stdout.isatty() else 10_000)


@contextlib.contextmanager
def _exit_codes() -> Iterator[None]:
    from jaxrl.core import InputError

    try:
        yield
    except InputError as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(BAD_INPUT) from None
    except KeyboardInterrupt:
        typer.echo("interrupted", err=True)
        raise typer.Exit(INTERRUPTED) from None
