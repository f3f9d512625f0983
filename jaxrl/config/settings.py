"""The keys of a config that belong to neither the environment nor the agent."""

from jaxrl.core import Agent, FieldError, Fields, field
from jaxrl.engine.plan import MAX_CURVE_POINTS, MAX_ROLLOUT_STEPS, MAX_STEPS, Plan

MAX_MEMBERS = 1_000_000
_CURVE_POINTS = "Most points on each learning curve."


class RunSettings(Fields):
    """The keys that have one value for a whole run."""

    seeds: int = field(8, ge=1, le=MAX_MEMBERS, help="Members for each point.")
    seed: int = field(0, ge=0, le=2**32 - 1, help="The number that all randomness derives from.")
    samples: int | None = field(
        None, ge=1, le=MAX_MEMBERS, help="Random points, where the sweep has ranges. By default 32."
    )
    confirm_points: int = field(
        3, ge=0, le=1000, help="Leaders of a sweep that train again on fresh seeds; 0 for none."
    )
    confirm_seeds: int | None = field(
        None, ge=6, le=MAX_MEMBERS, help="Fresh seeds for each. By default seeds, and at least 16."
    )
    checkpoint_seconds: float | None = field(
        None, ge=0, help="Time between checkpoints. By default 60 s, or 50 times what one takes."
    )
    check_observations: bool = field(
        True, help="Stop at an observation that is not finite or is outside its space."
    )

    def validate(self) -> None:
        if self.confirm_points == 1:
            raise FieldError("confirm_points", "needs 2 or more, to compare them, or 0 for none.")


class Settings(RunSettings):
    """The keys at the top of a config."""

    steps: int = field(
        ge=1, le=MAX_STEPS, help="Environment steps for each member, summed over its instances."
    )
    num_envs: int | None = field(
        None,
        ge=1,
        le=MAX_ROLLOUT_STEPS,
        help="Instances for each member. By default what suits the agent.",
    )
    curve_points: int = field(50, ge=1, le=MAX_CURVE_POINTS, help=_CURVE_POINTS)

    sweepable = ("steps", "num_envs")  # The first is what the run counts.

    def plan(self, agent: Agent) -> Plan:
        return Plan.for_agent(agent, self.steps, self.num_envs, self.curve_points)


class FitSettings(RunSettings):
    """The keywords of `jaxrl.fit`."""

    seeds: int = 1
    iterations: int = field(1000, ge=1, le=MAX_STEPS, help="Passes of the agent over the data.")
    curve_points: int = field(50, ge=1, le=MAX_CURVE_POINTS, help=_CURVE_POINTS)

    sweepable = ("iterations",)

    def plan(self, agent: Agent) -> Plan:
        return Plan(steps=self.iterations, curve_points=min(self.curve_points, self.iterations))
