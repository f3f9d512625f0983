"""What a run will need, worked out before any member exists."""

import dataclasses
import shutil
from pathlib import Path

from jaxrl import engine
from jaxrl.core import InputError
from jaxrl.runs import checkpoints
from jaxrl.runs.batches import Batch
from jaxrl.runs.outline import Outline

PROCESS_BYTES = 600 * 10**6  # Python, JAX and the compiler
CURVES = 12  # about the most that a member has
SUMMARY_BYTES = 200, 3000  # as Python objects, for each member and each point
CSV_BYTES = 8 * CURVES + 40  # of a row


@dataclasses.dataclass(frozen=True)
class Estimate:
    points: int
    members: int
    programs: int
    steps_of_member: tuple[int, int]  # the least and the most, as they will really run
    steps: int
    confirm_members: int
    confirm_steps: int  # at most
    devices: int
    cohort: int  # the most members that run at once
    memory: int  # bytes on the host
    device_memory: int  # bytes on each device
    disk: int

    @classmethod
    def of(cls, outline: Outline, batches: list[Batch]) -> "Estimate":
        steps = [outline.plan(point).budget.steps for point in range(len(outline.plans))]
        leaders = [
            most
            for contest in outline.contests
            for most in sorted(steps[point] for point in contest)[::-1][: outline.confirm_points]
        ]
        members, fresh = len(steps) * outline.seeds, len(leaders) * outline.confirm_seeds
        kept = rows = 0.0
        populations = [batch.population for batch in batches]
        for population in populations:
            count, points = population.size * (1 + fresh / members), population.plan.curve_points
            policy = engine.nbytes(engine.policy_like(population.plan.budget, population.points[0]))
            kept, rows = kept + count * (policy + 4 * CURVES * points), rows + count * points
        # Twice the state for intermediates, or for a checkpoint's copy; and the curves' sums.
        cohort = max(
            x.layout.size * (2 * x.state_bytes + 24 * CURVES * x.plan.curve_points)
            for x in populations
        )
        summary = SUMMARY_BYTES[0] * members + SUMMARY_BYTES[1] * len(steps)
        return cls(
            points=len(steps),
            members=members,
            programs=len(batches),
            steps_of_member=(min(steps), max(steps)),
            steps=sum(steps) * outline.seeds,
            confirm_members=fresh,
            confirm_steps=sum(leaders) * outline.confirm_seeds,
            devices=max(len(x.layout.devices) for x in populations),
            cohort=max(x.layout.size for x in populations),
            memory=int(PROCESS_BYTES + cohort + 2 * kept + summary),
            device_memory=max(x.layout.width * x.working_bytes for x in populations),
            disk=int(2 * kept + rows * CSV_BYTES + (checkpoints.KEPT + 1) * cohort // 2),
        )

    def check(self, out: Path | None) -> None:
        """Refuses a run that cannot fit."""
        fix = "Lower seeds, the number of points or curve_points, or the agent's table or buffer."
        if self.memory > (memory := engine.host_memory()):
            raise InputError(
                f"The run needs about {self.memory / 1e9:,.1f} GB of memory and there are "
                f"{memory / 1e9:,.1f} GB. {fix}"
            )
        if out is not None:
            folder = next(x for x in (out.resolve(), *out.resolve().parents) if x.exists())
            if self.disk > (free := shutil.disk_usage(folder).free):
                raise InputError(
                    f"The run needs up to {self.disk / 1e9:,.3g} GB of disk and {folder} has "
                    f"{free / 1e9:,.3g} GB free. {fix}"
                )
