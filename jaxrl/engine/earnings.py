"""Adding up one instance's rewards over a stretch, and splitting them into episodes' returns."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl.core import Transition
from jaxrl.core.summation import KahanSum
from jaxrl.engine.instance import select


class Earnings(NamedTuple):
    """One running sum serves the rewards and the returns, since each costs time at each step."""

    so_far: KahanSum
    at_last_ending: KahanSum

    @classmethod
    def none(cls, num_envs: int) -> "Earnings":
        return cls(*[KahanSum.of(jnp.zeros(num_envs))] * 2)

    def after(self, step: Transition) -> "Earnings":
        so_far = self.so_far.plus(step.reward)
        return Earnings(so_far, select(step.ended, so_far, self.at_last_ending))

    def settle(self, under_way: KahanSum, any_ended: Array) -> tuple[Array, KahanSum]:
        """The sum of the returns of the episodes that ended, and the reward of the one under way.

        Args:
          under_way: the reward of the episode that was under way when the stretch began.
        """
        returns = jnp.where(any_ended, under_way.plus(self.at_last_ending.value).value, 0.0)
        under_way = select(any_ended, KahanSum.of(jnp.zeros_like(returns)), under_way)
        for now, then in zip(self.so_far, self.at_last_ending, strict=True):
            under_way = under_way.plus(now - then)
        return returns, under_way
