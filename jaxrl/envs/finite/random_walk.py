"""The random walk (Sutton and Barto, example 6.2)."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxrl.core import Discrete, field
from jaxrl.envs.finite.base import FiniteEnv, Outcomes


class RandomWalk(FiniteEnv):
    """Step left or right at random from the middle of a row until leaving it, with no choices."""

    time_limit: int | None = field(
        None, help="Steps in an episode. By default 10 times the square of the states."
    )
    states: int = field(5, ge=1, le=10_000, help="Number of states in the row.")
    right_chance: float = field(0.5, ge=0, le=1, help="Probability of a step to the right.")
    left_reward: float = field(0.0, help="Reward for leaving at the left end.")
    right_reward: float = field(1.0, help="Reward for leaving at the right end.")

    action_space = Discrete(1)
    default_score = "return"

    @property
    def observation_space(self) -> Discrete:
        """One observation for each position in the row."""
        return Discrete(self.states)

    @property
    def step_limit(self) -> int:
        """The time limit, which by default is long enough for nearly every walk to end."""
        return 10 * self.states**2 if self.time_limit is None else self.time_limit

    @property
    def start_chances(self) -> NDArray[np.float64]:
        """Every episode starts in the middle."""
        return np.eye(1, self.states, self.states // 2)[0]

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        """Lists the step to the left and the step to the right."""
        position = state + jnp.array([-1, 1])
        left, right = position < 0, position >= self.states
        return Outcomes(
            next_state=jnp.clip(position, 0, self.states - 1),
            probability=jnp.array([1 - self.right_chance, self.right_chance]),
            reward=left * self.left_reward + right * self.right_reward,
            terminal=left | right,
        )
