"""How a member's budget is cut into rollouts, stretches and points of the curves."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from jaxrl.core import Agent, Budget, Env, FieldError, Fields, InputError, field
from jaxrl.engine.shapes import check_spaces

# Metrics are summed in float32 over a stretch, and Ctrl-C waits for its end. So one is at most this
# long, or a single rollout.
STRETCH_STEPS_OF_INSTANCE = 2**10
STRETCH_STEPS_OF_MEMBER = 2**24
MAX_ROLLOUT_STEPS = 2**24


class Duration(Fields):
    """How long each member trains, as the user asks for it."""

    steps: int = field(
        ge=1, le=2**53, help="Environment steps for each member, summed over its instances."
    )
    num_envs: int | None = field(
        None, ge=1, le=2**24, help="Instances for each member. By default what suits the agent."
    )
    curve_points: int = field(50, ge=1, le=100_000, help="Most points on each learning curve.")


@dataclasses.dataclass(frozen=True)
class Plan:
    """How long each member really trains: a whole number of rollouts."""

    rollouts: int
    rollout_length: int
    num_envs: int
    curve_points: int

    @classmethod
    def of(cls, agent: Agent, duration: Duration) -> "Plan":
        """Rounds the steps up, by less than one rollout."""
        num_envs = duration.num_envs or agent.default_num_envs
        if agent.rollout_length * num_envs > MAX_ROLLOUT_STEPS:
            most = MAX_ROLLOUT_STEPS // agent.rollout_length
            raise FieldError("num_envs", f"makes a rollout too large. Lower it to {most}.")
        rollouts = -(-duration.steps // (agent.rollout_length * num_envs))
        return cls(rollouts, agent.rollout_length, num_envs, min(duration.curve_points, rollouts))

    @property
    def rollout_steps(self) -> int:
        return self.rollout_length * self.num_envs

    @property
    def budget(self) -> Budget:
        return Budget(self.rollouts * self.rollout_steps, self.num_envs)

    @property
    def curve_ends(self) -> list[int]:
        """The rollouts done at each point of the curves."""
        points = self.curve_points
        return [self.rollouts * point // points for point in range(1, points + 1)]

    @property
    def curve_steps(self) -> NDArray[np.int64]:
        """The steps done at each point of the curves."""
        return np.array(self.curve_ends, np.int64) * self.rollout_steps

    def stretches(self) -> Iterator[tuple[int, int]]:
        """Each stretch's point of the curves and its number of rollouts, in order."""
        steps = min(STRETCH_STEPS_OF_INSTANCE, STRETCH_STEPS_OF_MEMBER // self.num_envs)
        longest = max(1, steps // self.rollout_length)
        for point, (start, end) in enumerate(itertools.pairwise([0, *self.curve_ends])):
            for done in range(start, end, longest):
                yield point, min(longest, end - done)


class UnfitError(InputError):
    """The agent cannot work in the environment."""


def check(env: Env, agent: Agent, plan: Plan | None) -> None:
    """Refuses, without compiling, a member that could not train. Fixed data need no plan."""
    check_spaces(env)
    try:
        agent.check_env(env)
    except FieldError:
        raise
    except InputError as error:
        names = type(agent).__name__, type(env).__name__
        raise UnfitError(f"{names[0]} does not fit {names[1]}: {error}") from None
    if plan:
        agent.check_budget(plan.budget)
