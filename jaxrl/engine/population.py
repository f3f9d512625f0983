"""Members that share a program, and training them a cohort at a time."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from jaxrl.backend import on_cpu
from jaxrl.core import Agent, Env, Transition
from jaxrl.engine import programs
from jaxrl.engine.cohort import Cohort, Pauses, Snapshot, Trained
from jaxrl.engine.devices import Layout
from jaxrl.engine.evaluation import Evaluation
from jaxrl.engine.examiner import Examiner
from jaxrl.engine.meter import Meter
from jaxrl.engine.pace import Pace
from jaxrl.engine.plan import Plan
from jaxrl.engine.shapes import check_shapes
from jaxrl.planning import Answers

# Running this many steps for nothing, on each device, takes about as long as compiling.
SPARE_STEPS = 10**8


class Population:
    """Points that share a program, each with the same seeds. Members go by point, then seed.

    With `data` they learn from that, and the plan's rollouts are iterations. `evaluation.gamma`
    must be set.
    """

    def __init__(
        self,
        points: Sequence[tuple[Env, Agent]],
        plan: Plan,
        seed: int,
        seeds: range,
        evaluation: Evaluation,
        data: Transition | None = None,
        check_observations: bool = True,
    ) -> None:
        self.points, self.plan, self.seed, self.seeds, self.data = points, plan, seed, seeds, data
        self.evaluation, self._check_observations = evaluation, check_observations
        check_shapes(points[0][0])
        self.size = len(points) * len(seeds)
        self.state_bytes = programs.nbytes(programs.member_like(plan.budget, points[0]))
        self._pace = Pace()
        self._examiner: Examiner | None = None

    @functools.cached_property
    def layout(self) -> Layout:
        return Layout.choose(self.size, self.state_bytes, self.working_bytes)

    @functools.cached_property
    def working_bytes(self) -> int:
        """What a member holds on its device while it runs. On an accelerator, this compiles.

        There memory sets the width, and activations may well outweigh the state. If they leave
        room for as many members as the state does, the programs are those that will run.
        """
        if on_cpu():
            return self.state_bytes
        trial = Layout.choose(self.size, self.state_bytes, self.state_bytes)
        while trial.width > 1:
            try:
                return self._compiled(trial).device_bytes // trial.width
            except jax.errors.JaxRuntimeError:  # a compiler may refuse what does not fit
                trial = Layout(trial.devices, -(-trial.width // 8))
        return self._compiled(trial).device_bytes

    def identify(self, members: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each member's position among the points, and its seed index."""
        positions, seeds = np.divmod(members, len(self.seeds))
        return positions, seeds + self.seeds.start

    def share_program(self, other: "Population") -> bool:
        """Takes the layout of a population like this one, unless compiling its own is cheaper."""
        spare = (other.layout.width - self.layout.width) * self.plan.budget.steps
        narrow = (
            other.layout.size < self.layout.size
            and self.size * self.plan.budget.steps > SPARE_STEPS
        )
        if spare <= SPARE_STEPS and not narrow:
            self.layout = other.layout
        return self.layout == other.layout

    def train(
        self,
        members: range,
        meter: Meter,
        pauses: Pauses | None = None,
        restore: Callable[[Snapshot], Snapshot] | None = None,
    ) -> Trained:
        """Trains and grades one cohort.

        Args:
          members: usually `layout.size` at most, but a snapshot may come from a larger machine.
          pauses: where the caller may save or stop the cohort.
          restore: gives the snapshot to resume from, given its shapes.
        """
        evaluation = self.evaluation
        assert evaluation.gamma is not None
        with meter.phase("compile"):
            layout = self.layout.holding(len(members))
            compiled = self._compiled(layout)
            jax.device_get(layout.share(0))  # a GPU's first use takes long, and is not training
        with meter.phase("train"):
            # Copies fill up a cohort that is not full.
            positions, seeds = self.identify(np.resize(members, layout.size))
            distinct, rows = np.unique(positions, return_inverse=True)
            points = [self.points[position] for position in distinct]
            stacked = jax.tree.map(lambda *leaves: programs.narrow(np.stack(leaves))[rows], *points)
            cohort = Cohort(compiled, layout, self.plan, self.data, stacked, len(members), meter)
            cohort.checks_observations = self._check_observations
            cohort.start(self.seed, seeds, restore)
            every = evaluation.every
            if isinstance(answers := compiled.grade.out_info[1], Answers):
                with meter.phase("evaluate"):
                    self._examiner = self._examiner or Examiner(self.points, evaluation.gamma)
                    cohort.grader = self._examiner.grader(
                        positions[: len(members)], *cohort.problems
                    )
                every = (
                    self._examiner.every(answers.probabilities.shape[1]) if every is None else every
                )
            every = every or self.plan.curve_points
            return cohort.train(evaluation, every, self._pace, pauses or Pauses())

    def _compiled(self, layout: Layout) -> programs.Programs:
        episodes = self.evaluation.episodes
        return programs.compiled(layout, self.plan.budget, episodes, self.points[0], self.data)
