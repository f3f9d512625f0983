"""How an agent with action values explores."""

from typing import Literal

from jax import Array

from jaxrl import rules
from jaxrl.core import Agent, Clock, Env, field, schedules
from jaxrl.core.noise import Uniform


class Explorer(Agent):
    """The fields that every such agent shares."""

    exploration: Literal["epsilon-greedy", "boltzmann", "greedy"] = field(
        "epsilon-greedy", help="How actions are chosen in training."
    )
    epsilon: float = field(0.1, ge=0, le=1, help="Chance of a random action, after its decay.")
    epsilon_start: float = field(1.0, ge=0, le=1, help="Chance of a random action at the start.")
    epsilon_decay: float = field(
        0.4, ge=0, le=1, help="Share of the steps over which epsilon decays. 0 keeps it constant."
    )
    temperature: float = field(0.2, ge=0, help="Boltzmann's, in the environment's reward units.")

    def unused(self) -> dict[str, str]:
        idle = super().unused()
        if self.exploration != "boltzmann":
            idle["temperature"] = "exploration"
        if self.exploration != "epsilon-greedy":
            idle |= dict.fromkeys(("epsilon", "epsilon_start", "epsilon_decay"), "exploration")
        elif isinstance(self.epsilon_decay, float) and self.epsilon_decay == 0:
            idle["epsilon_start"] = "epsilon_decay"
        return idle

    def act_noise(self, env: Env) -> Uniform:
        return Uniform()

    def explore(self, q: Array, mask: Array | None, clock: Clock) -> Array:
        """The chance of each action, for `[actions]` values."""
        if self.exploration == "boltzmann":
            return rules.boltzmann(q, mask, self.temperature)
        if self.exploration == "greedy":
            return rules.greedy(q, mask)
        epsilon = schedules.linear(
            self.epsilon_start, self.epsilon, self.epsilon_decay, clock.progress
        )
        return rules.epsilon_greedy(q, mask, epsilon)
