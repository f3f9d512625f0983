"""Many-armed bandits."""

import abc
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core import Discrete, Env, FieldError, FiniteModel, Outcome, field
from jaxrl.core.noise import Noise, Normal, Uniform, draw
from jaxrl.core.summation import KahanSum

DEFAULT_ARMS = 10


class Arms(Env):
    """One observation and one endless episode. The state is the means, if they drift."""

    time_limit: None = field(None, help="A bandit has no time limit.")
    arms: int | None = field(
        None, ge=1, le=100_000, help="Number of arms. By default that of the means, or 10."
    )
    means: tuple[float, ...] | None = field(None, help="Mean reward of each arm.")
    drift: float | None = field(
        None, ge=0, help="Standard deviation of a normal step that every mean takes at each play."
    )

    observation_space = Discrete(1)
    reset_noise = ()
    law: ClassVar[type[Noise]]  # of the means that are drawn, and of the noise of a reward

    @abc.abstractmethod
    def pay(self, mean: Array, noise: Array) -> Array:
        """The reward of an arm."""

    def confine(self, means: Array) -> Array:
        """Keeps drifting means in their range."""
        return means

    def validate(self) -> None:
        if self.means is not None and not self.means:
            raise FieldError("means", "is empty. Give one for each arm.")
        if self.means is not None and self.arms not in (None, count := len(self.means)):
            raise FieldError(
                "means", f"has {count} entries for {self.arms} arms. Set arms={count}."
            )

    @property
    def action_space(self) -> Discrete:
        return Discrete(self.arms or DEFAULT_ARMS if self.means is None else len(self.means))

    @property
    def step_noise(self) -> Any:
        return self.law(), None if self.drift is None else Normal((self.action_space.n,))

    def draw(self, key: Array) -> Self:
        if self.means is not None:
            return self
        return self.replace(means=draw(self.law((self.action_space.n,)), key))

    def reset(self, noise: tuple[()]) -> KahanSum | None:
        if self.drift is None:
            return None
        return KahanSum.of(jnp.zeros(self.action_space.n) if self.means is None else self._means)

    def step(
        self, state: KahanSum | None, action: Array, noise: Any
    ) -> tuple[KahanSum | None, Outcome]:
        means = self._means if state is None else state.value
        mean, best = means[action], jnp.max(means)
        metrics = {"best_arm": mean == best, "cumulative_regret": best - mean}
        if state is not None:
            drifted = state.plus(self.drift * noise[1])
            state = drifted._replace(value=self.confine(drifted.value))
        return state, Outcome(self.pay(mean, noise[0]), False, metrics=metrics)

    def observe(self, state: KahanSum | None) -> Array:
        return jnp.int32(0)

    def model(self) -> FiniteModel | None:
        """One state, with each arm's mean as its reward. Drifting means have no model."""
        if self.drift is not None:
            return None
        reward = jnp.asarray(self.means, float).reshape(1, -1, 1)
        stay, sure = np.zeros(reward.shape, np.int32), np.ones(reward.shape)
        return FiniteModel(stay, sure, reward, sure == 0, sure[..., 0] == 1, np.ones(1), stay[0, 0])

    @property
    def _means(self) -> Array:
        return jnp.asarray(self.means, jnp.float32)


class Bandit(Arms):
    """Pull one of several arms, each of which pays a normal reward around its own mean.

    Unless the means are given, each member draws its own from N(0, 1). There is one endless
    episode, and the score is the mean reward of training.
    """

    reward_std: float = field(1.0, ge=0, help="Standard deviation of a reward.")

    law = Normal

    def pay(self, mean: Array, noise: Array) -> Array:
        return mean + self.reward_std * noise


class BernoulliBandit(Arms):
    """Pull one of several arms, each of which pays 1 with its own chance, and otherwise 0.

    Unless the means are given, each member draws its own uniformly. Drifting means are reflected at
    0 and 1.
    """

    means: tuple[float, ...] | None = field(None, ge=0, le=1)

    law = Uniform
    binary_rewards = True

    def pay(self, mean: Array, noise: Array) -> Array:
        return noise < mean

    def confine(self, means: Array) -> Array:
        return jnp.abs(means - 2 * jnp.round(means / 2))
