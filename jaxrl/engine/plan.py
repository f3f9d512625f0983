"""How long a member trains, and how that is cut into rollouts, segments and curve points."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from jaxrl.core import Agent, Budget, FieldError, Fields, field

MAX_STEPS, MAX_ROLLOUT_STEPS, MAX_CURVE_POINTS = 2**53, 2**24, 100_000
# Metrics are summed in float32 over a segment, and Ctrl-C waits for its end. So a segment is at
# most this long, or else a single rollout.
SEGMENT_STEPS_OF_INSTANCE, SEGMENT_STEPS_OF_MEMBER = 2**10, 2**24


class Plan(Fields):
    """The length of one member's training. When it learns from fixed data, a step is an iteration.

    Attributes:
        steps: The steps that the member takes, summed over its instances.
        num_envs: The number of its instances.
        rollout_length: The steps that each instance takes between two calls of `Agent.learn`.
        curve_points: The number of points on each learning curve.
    """

    steps: int = field(ge=1, le=MAX_STEPS + MAX_ROLLOUT_STEPS)
    num_envs: int = field(1, ge=1)
    rollout_length: int = field(1, ge=1)
    curve_points: int = field(1, ge=1, le=MAX_CURVE_POINTS)

    @classmethod
    def for_agent(
        cls, agent: Agent, steps: int, num_envs: int | None = None, curve_points: int = 1
    ) -> "Plan":
        """Rounds `steps` up to whole rollouts. By default `num_envs` is what suits the agent."""
        num_envs = agent.default_num_envs if num_envs is None else num_envs
        length = agent.rollout_length
        asked = cls(
            steps=steps, num_envs=num_envs, rollout_length=length, curve_points=curve_points
        )
        if asked.rollout_steps > MAX_ROLLOUT_STEPS:
            most = MAX_ROLLOUT_STEPS // length
            raise FieldError("num_envs", f"makes a rollout too large. Lower it to {most}.")
        steps = asked.rollouts * asked.rollout_steps
        return asked.replace(steps=steps, curve_points=min(asked.curve_points, asked.rollouts))

    @property
    def rollout_steps(self) -> int:
        """The steps of one rollout, summed over the instances."""
        return self.rollout_length * self.num_envs

    @property
    def rollouts(self) -> int:
        """The number of rollouts."""
        return -(-self.steps // self.rollout_steps)

    @property
    def budget(self) -> Budget:
        """The part of the plan that the agent sees, and so the compiled programs depend on."""
        return Budget(self.steps, self.num_envs)

    @property
    def curve_steps(self) -> NDArray[np.int64]:
        """The steps done at each point of the curves, as `[curve_points]`."""
        points, rollouts = self.curve_points, self.rollouts
        ends = [rollouts * point // points for point in range(1, points + 1)]
        return np.array(ends, np.int64) * self.rollout_steps

    def segments(self) -> Iterator[tuple[int, int]]:
        """Yields the curve point and the number of rollouts of each segment, in order.

        A segment is the rollouts whose metrics are summed together on the device. It never spans
        two points of the curves.
        """
        steps = min(SEGMENT_STEPS_OF_INSTANCE, SEGMENT_STEPS_OF_MEMBER // self.num_envs)
        longest = max(1, steps // self.rollout_length)
        ends = (self.curve_steps // self.rollout_steps).tolist()
        for point, (start, end) in enumerate(itertools.pairwise([0, *ends])):
            for done in range(start, end, longest):
                yield point, min(longest, end - done)
