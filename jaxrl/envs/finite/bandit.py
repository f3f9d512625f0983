"""Multi-armed bandits."""

import abc
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core import Discrete, Env, FieldError, FiniteModel, Outcome, field
from jaxrl.core.noise import Noise, Normal, Uniform, draw
from jaxrl.core.summation import KahanSum

DEFAULT_ARMS = 10


class BanditBase(Env):
    """A bandit, which has one observation and one endless episode.

    The state holds the arms' means if they drift, and is otherwise None.
    """

    time_limit: None = field(None, help="A bandit has no time limit.")
    arms: int | None = field(
        None, ge=1, le=100_000, help="Number of arms. By default the number of means, or 10."
    )
    means: tuple[float, ...] | None = field(None, help="Mean reward of each arm.")
    drift: float | None = field(
        None, ge=0, help="Standard deviation of the random walk of every mean, per step."
    )

    observation_space = Discrete(1)
    reset_noise = ()
    distribution: ClassVar[type[Noise]]  # of the sampled means, and of the noise of a reward

    @abc.abstractmethod
    def sample_reward(self, mean: Array, noise: Array) -> Array:
        """Computes the reward of an arm from its mean and one sample of `distribution`."""

    def constrain(self, means: Array) -> Array:
        """Maps drifting means back into their valid range."""
        return means

    def validate(self) -> None:
        """Checks that there is one mean for each arm."""
        if self.means is not None and not self.means:
            raise FieldError("means", "is empty. Give one for each arm.")
        if self.means is not None and self.arms not in (None, count := len(self.means)):
            problem = f"has {count} entries for {self.arms} arms. Set arms={count}."
            raise FieldError("means", problem)

    @property
    def action_space(self) -> Discrete:
        """One action for each arm."""
        return Discrete(self.arms or DEFAULT_ARMS if self.means is None else len(self.means))

    @property
    def step_noise(self) -> Any:
        """One sample for the reward and, if the means drift, one for each arm."""
        return self.distribution(), None if self.drift is None else Normal((self.action_space.n,))

    def draw(self, key: Array) -> Self:
        """Samples the means, unless they are given."""
        if self.means is not None:
            return self
        return self.replace(means=draw(self.distribution((self.action_space.n,)), key))

    def reset(self, noise: tuple[()]) -> KahanSum | None:
        """Returns the initial means if they drift, and otherwise None."""
        if self.drift is None:
            return None
        return KahanSum.of(jnp.zeros(self.action_space.n) if self.means is None else self._means)

    def step(
        self, state: KahanSum | None, action: Array, noise: Any
    ) -> tuple[KahanSum | None, Outcome]:
        """Pulls an arm, records the regret and whether it was the best, and lets means drift."""
        means = self._means if state is None else state.value
        mean, best = means[action], jnp.max(means)
        metrics = {"best_arm": mean == best, "cumulative_regret": best - mean}
        if state is not None:
            drifted = state.plus(self.drift * noise[1])
            state = drifted._replace(value=self.constrain(drifted.value))
        return state, Outcome(self.sample_reward(mean, noise[0]), False, metrics=metrics)

    def observe(self, state: KahanSum | None) -> Array:
        """Returns the only observation, 0."""
        return jnp.int32(0)

    def model(self) -> FiniteModel | None:
        """Builds a one-state model whose rewards are the means, unless the means drift."""
        if self.drift is not None:
            return None
        reward = jnp.asarray(self.means, float).reshape(1, -1, 1)
        stay, sure = np.zeros(reward.shape, np.int32), np.ones(reward.shape)
        return FiniteModel(stay, sure, reward, sure == 0, sure[..., 0] == 1, np.ones(1), stay[0, 0])

    @property
    def _means(self) -> Array:
        return jnp.asarray(self.means, jnp.float32)


class Bandit(BanditBase):
    """Pull one of several arms, each of which gives a normal reward around its own mean.

    Unless the means are given, each member samples its own from N(0, 1). There is one endless
    episode, and the score is the mean reward during training.
    """

    reward_std: float = field(1.0, ge=0, help="Standard deviation of a reward.")

    distribution = Normal

    def sample_reward(self, mean: Array, noise: Array) -> Array:
        """Adds normal noise to the mean."""
        return mean + self.reward_std * noise


class BernoulliBandit(BanditBase):
    """Pull one of several arms, each of which gives a reward of 1 with its own probability.

    Otherwise the reward is 0. Unless the means are given, each member samples its own uniformly.
    Drifting means are reflected at 0 and 1.
    """

    means: tuple[float, ...] | None = field(None, ge=0, le=1)

    distribution = Uniform
    binary_rewards = True

    def sample_reward(self, mean: Array, noise: Array) -> Array:
        """Returns 1 with probability `mean`."""
        return noise < mean

    def constrain(self, means: Array) -> Array:
        """Reflects the means at 0 and 1."""
        return jnp.abs(means - 2 * jnp.round(means / 2))
