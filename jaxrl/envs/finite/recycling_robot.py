"""The recycling robot (Sutton and Barto, example 3.3)."""

import jax.numpy as jnp
from jax import Array

from jaxrl.core import Discrete, field
from jaxrl.envs.finite.base import FiniteEnv, Outcomes

HIGH, LOW = range(2)
SEARCH, WAIT, RECHARGE = range(3)


class RecyclingRobot(FiniteEnv):
    """Search for cans (0), wait for them (1), or recharge (2) if the battery is low.

    The observation is the battery level, high (0) or low (1). A robot that empties its battery is
    rescued and recharged.
    """

    time_limit: int = 1000
    stay_high: float = field(0.8, ge=0, le=1, help="Probability that a search keeps a high level.")
    stay_low: float = field(0.4, ge=0, le=1, help="Probability that a low battery lasts a search.")
    search_reward: float = field(2.0, help="Reward for a search.")
    wait_reward: float = field(1.0, help="Reward for waiting.")
    rescue_reward: float = field(-3.0, help="Reward for a search that ends in a rescue, instead.")

    observation_space = Discrete(2)
    action_space = Discrete(3)
    state_names = ("high", "low")
    action_names = ("search", "wait", "recharge")

    def mask(self, state: Array) -> Array:
        """Allows recharging only when the battery is low."""
        return (jnp.arange(3) != RECHARGE) | (state == LOW)

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        """Lists two outcomes: the battery level stays the same, or it changes."""
        lasts = jnp.where(state == HIGH, self.stay_high, self.stay_low)
        stay = jnp.where(action == SEARCH, lasts, action == WAIT)
        rewards = [self.search_reward, self.wait_reward]
        reward = jnp.select([action == SEARCH, action == WAIT], rewards)
        rescued = (action == SEARCH) & (state == LOW)
        return Outcomes(
            next_state=jnp.stack([state, 1 - state]),
            probability=jnp.stack([stay, 1 - stay]),
            reward=jnp.stack([reward, jnp.where(rescued, self.rescue_reward, reward)]),
        )
