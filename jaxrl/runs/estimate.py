"""What a run will need, worked out before any member exists."""

import dataclasses
import shutil
from pathlib import Path

import jax

from jaxrl import engine
from jaxrl.core import InputError
from jaxrl.planning.markov_chains import FACTORISE_STATES
from jaxrl.runs.batches import Batch
from jaxrl.runs.outline import Outline
from jaxrl.runs.store import checkpoints

PROCESS_BYTES = 450 * 10**6  # Python, JAX and the compiler
CURVES = 12  # about the most that a member has
SUMMARY_BYTES = 200, 3000  # as Python objects, for each member and each point
CSV_BYTES = 8 * CURVES + 40  # of a row
# Of exact grading: a model on the device and on the host, and the factors of a sparse solve.
OUTCOME_BYTES, STATE_BYTES = 38, 1000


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
            memory=int(
                PROCESS_BYTES + cohort + max(map(_grading_bytes, populations)) + 2 * kept + summary
            ),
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


def _grading_bytes(population: engine.Population) -> int:
    """For one cohort, whose members share a model where their environments are equal."""
    envs, members = [env for env, _ in population.points], population.layout.size
    model = jax.eval_shape(lambda env: env.draw(jax.random.key(0)).model(), envs[0])
    if model is None:
        return 0
    models = min(len(set(envs)), -(-members // len(population.seeds)) + 1, members)
    solves = members + models if model.states > FACTORISE_STATES else 0
    return int(
        OUTCOME_BYTES * model.probability.size * models + STATE_BYTES * model.states * solves
    )
