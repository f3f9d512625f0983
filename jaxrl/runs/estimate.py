"""What a run will need, worked out before any member exists."""

import dataclasses
import shutil
from pathlib import Path

import jax

from jaxrl.backend import host_memory
from jaxrl.core import InputError
from jaxrl.engine import Population
from jaxrl.planning.markov_chains import MAX_LU_STATES
from jaxrl.runs.spec import RunSpec
from jaxrl.runs.store import checkpoints

PROCESS_BYTES = 450 * 10**6  # Python, JAX and the compiler take this much.
CURVES = 12  # A member has about this many at most.
SUMMARY_MEMBER_BYTES, SUMMARY_POINT_BYTES = 200, 3000
CSV_ROW_BYTES = 8 * CURVES + 40
# Exact evaluation holds a model on the device and on the host, and the factors of a sparse solve.
OUTCOME_BYTES, STATE_BYTES = 38, 1000


@dataclasses.dataclass(frozen=True)
class Estimate:
    """The size of a run, as `jaxrl train --dry-run` shows it.

    Attributes:
        points: The number of points.
        members: The number of members in the sweep.
        programs: The number of programs that the sweep compiles.
        steps_of_member: The fewest and the most steps that one member takes.
        steps: The steps of all members in the sweep.
        confirm_members: The number of members that train on fresh seeds.
        confirm_steps: The most steps that those may take.
        devices: The number of devices in use.
        cohort: The most members that train at once.
        memory: The bytes of memory on the host.
        device_memory: The bytes of memory on each device.
        disk: The bytes of the run directory.
    """

    points: int
    members: int
    programs: int
    steps_of_member: tuple[int, int]
    steps: int
    confirm_members: int
    confirm_steps: int
    devices: int
    cohort: int
    memory: int
    device_memory: int
    disk: int

    @classmethod
    def of(cls, spec: RunSpec, populations: list[Population]) -> "Estimate":
        """Estimates a run, given the populations of its sweep."""
        steps = [plan.steps for plan in spec.plans]
        leaders = [
            most
            for rivals in spec.rivals
            for most in sorted(steps[point] for point in rivals)[::-1][: spec.confirm_points]
        ]
        members, fresh = len(steps) * spec.seeds, len(leaders) * spec.confirm_seeds
        kept = rows = 0.0
        for population in populations:
            count, points = population.size * (1 + fresh / members), population.plan.curve_points
            kept += count * (population.policy_bytes + 4 * CURVES * points)
            rows += count * points
        # A cohort holds its state twice, for intermediates or a checkpoint, and its curves' sums.
        cohort = max(
            x.layout.size * (2 * x.state_bytes + 24 * CURVES * x.plan.curve_points)
            for x in populations
        )
        summary = SUMMARY_MEMBER_BYTES * members + SUMMARY_POINT_BYTES * len(steps)
        models = max(map(_model_bytes, populations))
        return cls(
            points=len(steps),
            members=members,
            programs=len(populations),
            steps_of_member=(min(steps), max(steps)),
            steps=sum(steps) * spec.seeds,
            confirm_members=fresh,
            confirm_steps=sum(leaders) * spec.confirm_seeds,
            devices=max(len(x.layout.devices) for x in populations),
            cohort=max(x.layout.size for x in populations),
            memory=int(PROCESS_BYTES + cohort + models + 2 * kept + summary),
            device_memory=max(x.layout.width * x.working_bytes for x in populations),
            disk=int(2 * kept + rows * CSV_ROW_BYTES + (checkpoints.KEPT + 1) * cohort // 2),
        )

    def check(self, out: Path | None) -> None:
        """Raises `InputError` if the run does not fit in memory, or on the disk of `out`."""
        fix = "Lower seeds, the number of points or curve_points, or the agent's table or buffer."
        if self.memory > (memory := host_memory()):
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


def _model_bytes(population: Population) -> int:
    """Returns what one cohort's exact evaluation needs. Equal environments share a model."""
    envs, members = [env for env, _ in population.points.values()], population.layout.size
    model = jax.eval_shape(lambda env: env.draw(jax.random.key(0)).model(), envs[0])
    if model is None:
        return 0
    models = min(len(set(envs)), -(-members // len(population.seeds)) + 1, members)
    solves = members + models if model.states > MAX_LU_STATES else 0
    return int(
        OUTCOME_BYTES * model.probability.size * models + STATE_BYTES * model.states * solves
    )
