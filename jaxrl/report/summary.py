"""Formats the results of a run, or its estimated cost, for the terminal."""

from typing import Any

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from jaxrl.report import numbers
from jaxrl.report.ranking import Ranking
from jaxrl.runs.estimate import Estimate
from jaxrl.runs.run import Run, TrainedMember

ROWS, VERDICTS = 24, 8


def render_summary(run: Run) -> Group:
    """Returns a table of the points, best first, then the verdicts, the device and the timings."""
    ranking, summary = Ranking(run), run.summary
    points = summary["points"]
    headings, rows = ranking.rows([points[index] for index in ranking.order()[:ROWS]])
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(Text(heading), justify="right")
    for row in rows:
        table.add_row(*map(Text, row))

    lines = [f"and {len(points) - ROWS:,} more points"] * (len(points) > ROWS) + [""]
    for paragraph in ranking.verdicts()[:VERDICTS]:
        lines += [paragraph, ""]
    if diverged := sum(point["diverged"] for point in points):
        lines.append(f"{diverged:,} diverged and have no score. Try a lower learning rate.")
    if summary["rank_by"] == "discounted_return":
        lines.append(f"all points were evaluated at gamma {summary['gamma']}")
    members = numbers.counted(sum(len(point["scores"]) for point in points), "member")
    rate = numbers.rate(summary["steps_per_second"] or 0, run.spec.unit)
    lines.append(f"{members} on {summary['devices']} x {summary['device']} at {rate}")
    lines.append(", ".join(f"{phase} {x:.1f} s" for phase, x in summary["seconds"].items() if x))
    if run.directory:
        lines.append(f"saved in {run.directory}")
    return Group(table, *map(Text, lines))


def render_estimate(estimate: Estimate) -> Text:
    """Returns the output of `jaxrl train --dry-run`: the size of a run and its resource needs."""
    low, high = estimate.steps_of_member
    each = f"{low:,}" if low == high else f"{low:,} to {high:,}"
    memory, device_memory = numbers.size(estimate.memory), numbers.size(estimate.device_memory)
    rows = {
        "members": f"{estimate.members:,}, of {numbers.counted(estimate.points, 'point')}",
        "programs": f"{estimate.programs:,}",
        "steps": f"{estimate.steps:,}, or {each} per member",
        "confirming": f"{estimate.confirm_members:,} members, {estimate.confirm_steps:,} steps",
        "devices": f"{estimate.devices}, with {numbers.counted(estimate.cohort, 'member')} at once",
        "memory": f"about {memory}, with {device_memory} per device",
        "disk": f"up to {numbers.size(estimate.disk)}",
    }
    if not estimate.confirm_members:
        del rows["confirming"]
    return Text("\n".join(f"{name:<11}{value}" for name, value in rows.items()))


def render_export(member: TrainedMember, exported: Any, file: Any, keys: bool | None) -> Text:
    """Returns the output of `jaxrl export`, which describes the exported policy.

    Args:
        member: The member whose policy was exported.
        exported: The `jax.export.Exported` policy.
        file: The path that the policy was written to.
        keys: True for `--keys`, False for `--no-keys`, and None if neither was given.
    """
    arguments, _ = exported.in_tree.unflatten([x.str_short() for x in exported.in_avals])
    inputs, outputs = ", ".join(map(str, arguments)), exported.out_avals[0].str_short()
    keyed = len(arguments) > 1 and exported.in_avals[-1].dtype == "uint32"
    return Text(
        f"wrote seed {member.seed} of point {member.point}, which scored "
        f"{numbers.score(member.score)}, to {file}\nit takes {inputs} and returns {outputs}"
        + "\nthe last input is a random key per observation, to break ties as in evaluation" * keyed
        + "\nties go to the lowest action, so the exported policy may score differently"
        * (keys is False and not keyed)
    )


def render_evaluation(result: dict[str, Any]) -> Text:
    """Returns the output of `jaxrl eval` for a result of `Run.evaluate`."""
    values = "".join(f", {key}={numbers.setting(x)}" for key, x in result["values"].items())
    diverged, spread = result["scores"].count(None), numbers.spread_of([result])
    seeds = numbers.counted(
        len(result["scores"]) - diverged, "fresh seed" if result["stage"] == "confirm" else "seed"
    )
    mean = numbers.score(result["mean"], spread)
    return Text(
        f"point {result['point']}{values}\n"
        f"{result['rank_by'].replace('_', ' ')} {mean}, 95% interval: "
        f"{numbers.interval(result['interval'], spread)}, over {seeds}"
        + f"; {diverged} diverged"
        * bool(diverged)
    )
