"""Defines the commands, which import their dependencies lazily so that `--help` skips JAX."""

import atexit
import contextlib
import dataclasses
import gc
import json
import os
import sys
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from jaxrl.cli.exits import BAD_INPUT, exit_codes, fail
from jaxrl.cli.streams import outlive_readers

GC_THRESHOLD = 200_000  # new objects

app = typer.Typer(
    help="Train populations of reinforcement-learning agents in JAX.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _note_later_run(directory: Path) -> Path:
    """Prints a note if a later run has the same name.

    `train` appends a number to a name that is taken, so the plain name may not be the run that the
    user means.
    """
    parts = (x.parent.name.rpartition("-") for x in directory.parent.glob("*-*/run.json"))
    if later := [
        int(number) for name, _, number in parts if name == directory.name and number.isdecimal()
    ]:
        typer.echo(f"note: {directory}-{max(later)} is a later run of the same name.", err=True)
    return directory


Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in agent.gamma=0.98."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document instead of a table.")]
Replace = Annotated[bool, typer.Option("--replace", help="Overwrite the file if it exists.")]
Folder = Annotated[
    Path, typer.Argument(metavar="DIR", help="A run directory.", callback=_note_later_run)
]
PointNumber = Annotated[
    int | None, typer.Option(metavar="N", help="The point to use. The default is the best.")
]
SeedIndex = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        help="The seed index of the member to record or export. The default is the first.",
    ),
]
Force = Annotated[bool, typer.Option("--force", help="Continue even if your own code has changed.")]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Train on a running Ray cluster: HOST:PORT.")
]


@app.command()
def train(
    config: Annotated[
        str, typer.Argument(metavar="PRESET|CONFIG.toml", help="See `jaxrl list` for the presets.")
    ],
    assignments: Assignments = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=V1,V2",
            help="Try each value, or sample a range: KEY=log_uniform:1e-4,1e-2.",
        ),
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", help="Number of members per point.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A new run directory. The default is runs/NAME."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate the run's resources without training.")
    ] = False,
    ray: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """Train a population and evaluate each member's final greedy policy."""
    with exit_codes():
        from jaxrl.cli import arguments, runtime
        from jaxrl.config.reading import read_config
        from jaxrl.report.progress import ProgressDisplay
        from jaxrl.report.summary import render_estimate
        from jaxrl.runs.runner import Runner

        runtime.configure()
        overrides = arguments.assignments(assignments or [])
        if seeds is not None:
            overrides["seeds"] = seeds
        with contextlib.redirect_stdout(sys.stderr):  # A custom environment may print.
            experiment = read_config(config, overrides, arguments.sweeps(sweep or []))
            runner = Runner(experiment, out or Path("runs", Path(config).stem), numbered=not out)
        if dry_run:
            _print(dataclasses.asdict(runner.estimate), render_estimate(runner.estimate), as_json)
            return
        with contextlib.redirect_stdout(sys.stderr), ProgressDisplay() as display:
            run = runner.run(display, ray)
        _show(run, as_json)


@app.command()
def resume(
    directory: Folder,
    ray: Cluster = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Resume an interrupted run and train it to the end."""
    with exit_codes():
        from jaxrl.cli import runtime
        from jaxrl.report.progress import ProgressDisplay
        from jaxrl.runs import training

        runtime.configure()
        with (
            contextlib.redirect_stdout(sys.stderr),
            ProgressDisplay() as display,
        ):
            run = training.resume(directory, ray=ray, force=force, progress=display)
        _show(run, as_json)


@app.command()
def report(
    directory: Folder,
    tensorboard: Annotated[
        bool, typer.Option("--tensorboard", help="Also write DIR/tensorboard.")
    ] = False,
) -> None:
    """Write a run's report as one HTML page, and its plots as files."""
    with exit_codes():
        from jaxrl.cli import runtime
        from jaxrl.report.page import write_report
        from jaxrl.report.tensorboard import write_tensorboard
        from jaxrl.runs.training import load

        runtime.configure()
        if tensorboard:
            write_tensorboard(load(directory), directory / "tensorboard")
        print(write_report(directory))


@app.command("eval")
def evaluate(
    directory: Folder,
    episodes: Annotated[
        int | None, typer.Option(metavar="N", help="Number of evaluation episodes per member.")
    ] = None,
    point: PointNumber = None,
    gymnasium: Annotated[
        str | None, typer.Option(metavar="ID", help="Evaluate in this Gymnasium environment.")
    ] = None,
    video: Annotated[
        Path | None, typer.Option(metavar="FILE.gif", help="Also record an episode of one member.")
    ] = None,
    seed: SeedIndex = None,
    replace: Replace = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Evaluate the stored policies of the best or only point."""
    with exit_codes():
        from jaxrl.cli import runtime
        from jaxrl.report.summary import render_evaluation
        from jaxrl.report.video import write_video
        from jaxrl.runs.store.files import check_output
        from jaxrl.runs.training import load

        runtime.configure()
        if video:
            check_output(video, (".gif",), replace)
        if video and gymnasium:
            fail("--video records the run's own environment. Leave out --gymnasium.", BAD_INPUT)
        if seed is not None and not video:
            fail("--seed chooses the member of --video. All members are evaluated.", BAD_INPUT)
        with contextlib.redirect_stdout(sys.stderr):
            run = load(directory, force=force)
            result = run.evaluate(point, episodes, gymnasium)
            if video and result["mean"] is not None:
                member = run.member(point, seed)
                write_video(member.env, member.policy, video)
                print(f"recorded seed {member.seed} of point {member.point} in {video}")
        _print(result, render_evaluation(result), as_json)
        if result["mean"] is None:
            fail("every member diverged.")


@app.command()
def export(
    directory: Folder,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The file to write.")],
    point: PointNumber = None,
    seed: SeedIndex = None,
    keys: Annotated[
        bool | None,
        typer.Option(
            help="Whether the policy takes random keys to break ties. "
            "By default it does if the score depends on them."
        ),
    ] = None,
    replace: Replace = False,
    force: Force = False,
) -> None:
    """Write one member's greedy policy as a jax.export artifact, which runs without jaxrl."""
    with exit_codes():
        from jaxrl.cli import runtime
        from jaxrl.interop.export import export_policy
        from jaxrl.report.summary import render_export
        from jaxrl.runs.store import files
        from jaxrl.runs.training import load

        runtime.configure()
        files.check_output(file, replace=replace)
        member = load(directory, force=force).member(point, seed)
        exported = export_policy(member.env, member.policy, keys)
        files.write(file, bytes(exported.serialize()))
        _console(wrap=False).print(render_export(member, exported, file, keys))


@app.command()
def check(
    env: Annotated[
        str, typer.Argument(metavar="ENV", help="An environment, such as my_module:MyEnv.")
    ],
    agent: Annotated[
        str | None, typer.Argument(metavar="[AGENT]", help="An agent to check in that environment.")
    ] = None,
    assignments: Assignments = None,
) -> None:
    """Check that an environment, and optionally an agent, satisfy their contracts."""
    with exit_codes():
        from jaxrl import testing
        from jaxrl.cli import arguments, runtime
        from jaxrl.config.reading import read_agent, read_env

        runtime.configure()
        values = arguments.assignments(assignments or [])
        own = {key: values.pop(key) for key in list(values) if agent and key.startswith("agent.")}
        environment, learner = read_env(env, values), read_agent(agent, own) if agent else None
        testing.check_env(environment)
        print(f"{env} satisfies the environment contract.")
        if learner:
            testing.check_agent(learner, environment)
            print(f"{agent} satisfies the agent contract in {env}.")


@app.command()
def solve(
    problem: Annotated[
        str,
        typer.Argument(
            metavar="ENV|MAP.txt|TABLE.csv", help="An environment, a map or a transition table."
        ),
    ],
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="env.KEY=VALUE", help="Override a field, as in env.slip=0.2."
        ),
    ] = None,
    gamma: Annotated[float, typer.Option(metavar="G", help="Discount factor, from 0 to 1.")] = 0.99,
    horizon: Annotated[
        int | None, typer.Option(metavar="H", help="Solve for a finite horizon of this many steps.")
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="Either value-iteration or policy-iteration.")
    ] = "value-iteration",
    max_iterations: Annotated[
        int, typer.Option(metavar="N", help="Maximum number of iterations.")
    ] = 100_000,
    picture: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also draw the solution, as .png, .svg or .pdf."),
    ] = None,
    replace: Replace = False,
    as_json: AsJson = False,
) -> None:
    """Compute the exact optimal values and policy of a finite environment."""
    with exit_codes():
        from jaxrl import planning
        from jaxrl.cli import arguments, runtime
        from jaxrl.config.reading import read_env
        from jaxrl.report import pictures, solution
        from jaxrl.runs.store.files import check_output

        runtime.configure()
        choices: dict[str, Any] = {"method": method, "max_iterations": max_iterations}
        solver = planning.Solver(gamma=gamma, horizon=horizon, **choices)
        if picture:
            check_output(picture, pictures.FORMATS, replace)
        with contextlib.redirect_stdout(sys.stderr):
            env = read_env(problem, arguments.assignments(assignments or []))
            solved = planning.solve(env, **solver.as_dict())
        if as_json:
            solution.write_json(env, solved, sys.stdout)
        elif not solution.unbounded(solved):
            _console(wrap=False).print(solution.render_solution(env, solved, solver))
        if picture:
            pictures.save_solution(env, solved, picture)
        if not solved.converged:
            fail(solution.why_not_converged(solved))


@app.command("list")
def list_names(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="The entry to show in detail.")
    ] = None,
) -> None:
    """List the environments, agents and presets, or the fields of one."""
    with exit_codes():
        from jaxrl.cli import runtime
        from jaxrl.report import reference

        runtime.configure()
        _console().print(reference.render_entry(name) if name else reference.render_index())


def main() -> None:
    """Runs the `jaxrl` command with the arguments of this process."""
    outlive_readers()
    if metadata.version("jaxlib").startswith("0.10."):
        # With AVX-512, this jaxlib logs a spurious error for each cached program. Real failures
        # still raise an exception.
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Importing and tracing make millions of objects and little garbage, so collecting is waste.
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)
    app(prog_name="jaxrl")


def _console(wrap: bool = True) -> Console:
    """Returns a console for standard output, which wraps only prose, and only on a terminal."""
    return Console(width=None if wrap and sys.stdout.isatty() else 10_000)


def _show(run: Any, as_json: bool) -> None:
    from jaxrl.report.summary import render_summary

    _print(run.summary, render_summary(run), as_json)
    if all(point["mean"] is None for point in run.summary["points"]):
        fail("every member diverged.")


def _print(document: Any, rendered: Any, as_json: bool) -> None:
    if as_json:
        print(json.dumps(document, allow_nan=False))
    else:
        _console(wrap=False).print(rendered)
