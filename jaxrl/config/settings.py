"""Declares the keys of a config that belong to neither the environment nor the agent."""

from jaxrl.core import Agent, FieldError, Fields, field
from jaxrl.engine.plan import MAX_CURVE_POINTS, MAX_ROLLOUT_STEPS, MAX_STEPS, Plan

MAX_MEMBERS = 1_000_000
_CURVE_POINTS = "Maximum number of points on each learning curve."


class RunSettings(Fields):
    """These settings have one value for a whole run."""

    seeds: int = field(8, ge=1, le=MAX_MEMBERS, help="Number of members per point.")
    seed: int = field(0, ge=0, le=2**32 - 1, help="Root seed of all random numbers in the run.")
    samples: int | None = field(
        None,
        ge=1,
        le=MAX_MEMBERS,
        help="Number of random samples from the sweep's ranges. The default is 32.",
    )
    confirm_points: int = field(
        3,
        ge=0,
        le=1000,
        help="Number of leading points that train again on fresh seeds; 0 disables confirmation.",
    )
    confirm_seeds: int | None = field(
        None,
        ge=6,
        le=MAX_MEMBERS,
        help="Number of fresh seeds per leader. The default is the larger of seeds and 16.",
    )
    checkpoint_seconds: float | None = field(
        None,
        ge=0,
        help="Seconds between checkpoints. The default is 60, or 50 times the time that "
        "a checkpoint takes if that is longer.",
    )
    check_observations: bool = field(
        True, help="Whether to stop at an observation that is not finite or is outside its space."
    )

    def validate(self) -> None:
        """Rejects a confirmation stage with a single point, which has nothing to compare."""
        if self.confirm_points == 1:
            raise FieldError(
                "confirm_points", "needs 2 or more points to compare, or 0 to disable confirmation."
            )


class Settings(RunSettings):
    """These settings are the top-level keys of a config."""

    steps: int = field(
        ge=1,
        le=MAX_STEPS,
        help="Number of environment steps per member, summed over its instances.",
    )
    num_envs: int | None = field(
        None,
        ge=1,
        le=MAX_ROLLOUT_STEPS,
        help="Number of environment instances per member. The default depends on the agent.",
    )
    curve_points: int = field(50, ge=1, le=MAX_CURVE_POINTS, help=_CURVE_POINTS)

    sweepable = ("steps", "num_envs")  # The first is the unit of the training budget.

    def plan(self, agent: Agent) -> Plan:
        """Returns the plan for training `agent` with these settings."""
        return Plan.for_agent(agent, self.steps, self.num_envs, self.curve_points)


class FitSettings(RunSettings):
    """These settings are the keyword arguments of `jaxrl.fit`."""

    seeds: int = 1
    iterations: int = field(1000, ge=1, le=MAX_STEPS, help="Number of passes over the dataset.")
    curve_points: int = field(50, ge=1, le=MAX_CURVE_POINTS, help=_CURVE_POINTS)

    sweepable = ("iterations",)

    def plan(self, agent: Agent) -> Plan:
        """Returns the plan for fitting, in which each step is one iteration over the data."""
        return Plan(steps=self.iterations, curve_points=min(self.curve_points, self.iterations))
