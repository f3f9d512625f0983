"""Inventory control with a fixed cost for each order and lost sales."""

import jax.numpy as jnp
from jax import Array
from jax.scipy.stats import poisson

from jaxrl.core import Discrete, field
from jaxrl.envs.finite.base import FiniteEnv, Outcomes


class Inventory(FiniteEnv):
    """Order stock each day to meet a random demand, with a fixed cost for each order.

    The observation is the stock in the morning, which starts at 0. The action is the size of the
    order, which is legal if it fits the capacity, and which arrives at once. Demand is Poisson
    distributed, and demand that cannot be met is lost.
    """

    time_limit: int = 1000
    capacity: int = field(20, ge=1, le=400, help="Maximum number of units in stock.")
    demand: float = field(4.0, ge=0, help="Mean daily demand, in units.")
    price: float = field(4.0, ge=0, help="Revenue from each unit that is sold.")
    fixed_cost: float = field(6.0, ge=0, help="Cost of placing an order.")
    unit_cost: float = field(2.0, ge=0, help="Cost of each unit that is ordered.")
    holding_cost: float = field(0.25, ge=0, help="Cost of each unit that is left in the evening.")

    @property
    def observation_space(self) -> Discrete:
        """The stock, from 0 to the capacity."""
        return Discrete(self.capacity + 1)

    @property
    def action_space(self) -> Discrete:
        """The size of the order, from 0 to the capacity."""
        return Discrete(self.capacity + 1)

    def mask(self, state: Array) -> Array:
        """Allows the orders that fit the remaining capacity."""
        return state + jnp.arange(self.capacity + 1) <= self.capacity

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        """Lists one outcome for each number of units sold."""
        stock, sold = jnp.minimum(state + action, self.capacity), jnp.arange(self.capacity + 1)
        met = jnp.where(sold < stock, poisson.pmf(sold, self.demand), 0.0)
        sold_out = jnp.where(sold == stock, jnp.maximum(1 - jnp.sum(met), 0.0), 0.0)
        left = jnp.maximum(stock - sold, 0)
        cost = (action > 0) * self.fixed_cost + action * self.unit_cost + left * self.holding_cost
        return Outcomes(left, met + sold_out, sold * self.price - cost)
