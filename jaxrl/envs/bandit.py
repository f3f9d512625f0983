"""The many-armed bandit."""

from typing import Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.core import Discrete, Env, FieldError, Outcome, field
from jaxrl.core.noise import Normal


class Bandit(Env):
    """Pull one of several arms, each of which pays a normal reward around its own mean.

    There is one observation and one endless episode. The score is the mean reward of training.
    """

    time_limit: None = field(None, help="A bandit has no time limit.")
    arms: int = field(10, ge=1, le=100_000, help="Number of arms.")
    means: tuple[float, ...] | None = field(
        None, help="Mean reward of each arm. By default each member draws its own from N(0, 1)."
    )
    reward_std: float = field(1.0, ge=0, help="Standard deviation of a reward.")

    observation_space = Discrete(1)
    reset_noise = ()
    step_noise = Normal()

    def validate(self) -> None:
        if self.means is not None and len(self.means) != self.arms:
            count = len(self.means)
            raise FieldError(
                "means", f"has {count} entries for {self.arms} arms. Set arms={count}."
            )

    @property
    def action_space(self) -> Discrete:
        return Discrete(self.arms)

    def draw(self, key: Array) -> Self:
        if self.means is not None:
            return self
        return self.replace(means=jax.random.normal(key, (self.arms,)))

    def reset(self, noise: tuple[()]) -> tuple[()]:
        return ()

    def step(self, state: tuple[()], action: Array, noise: Array) -> tuple[tuple[()], Outcome]:
        means = jnp.asarray(self.means)
        metrics = {"best_arm": means[action] == jnp.max(means)}
        return state, Outcome(means[action] + self.reward_std * noise, False, metrics=metrics)

    def observe(self, state: tuple[()]) -> Array:
        return jnp.int32(0)
