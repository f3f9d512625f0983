"""The start states of training episodes, which cost time only when an episode ends.

The start of an instance's kth episode is a function of the member's key, the instance and k. So it
does not matter when it is computed, or beside which others.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrl.backend import cost, prefers_branches
from jaxrl.backend.indexing import choose
from jaxrl.backend.sparse import anywhere, map_where
from jaxrl.core import Env, noise
from jaxrl.core.counter import Counter64
from jaxrl.engine.member.instance import Instance

CHEAP_RESET = 1000  # Computing this many numbers takes less time than finding out who needs them.


class Spares(NamedTuple):
    """The start `state` of each instance's next episode, and whether it is `ready` and unused."""

    state: Any
    ready: Array


class Supply(NamedTuple):
    """Where the `[num_envs]` instances take their starts from.

    Attributes:
        taken: How many each has taken from this supply.
        spares: One start for each, which is replaced on demand.
        stock: In place of those, `[steps, num_envs]` starts, enough for that many steps.
    """

    taken: Array
    spares: Spares | None
    stock: Any = None


@dataclasses.dataclass(frozen=True)
class Starter:
    """Starts the episodes of one member's instances.

    Attributes:
        env: The environment.
        key: The member's key for starts.
        episodes: The number of each instance's ongoing episode, when the supply was opened.
    """

    env: Env
    key: Array
    episodes: Counter64

    def first(self) -> tuple[Instance, Spares]:
        """Returns instances at the start of their `episodes`, with no spare ready."""
        states, zeros = self._states(self.episodes), jnp.zeros_like(self.episodes.low, jnp.int32)
        return Instance(states, zeros), Spares(states, jnp.bool(zeros))

    def restart(self, instances: Instance, supply: Supply, ended: Array) -> tuple[Instance, Supply]:
        """Starts a new episode in each instance whose own has `ended`."""
        taken, spares, stock = supply
        if spares is None:
            states = jax.tree.map(lambda x: jax.vmap(choose, (1, 0))(x, taken), stock)
        elif self._is_eager:
            states = self._states(self.episodes.plus(taken + 1))
        else:
            # Only when an instance needs a spare and has none are all used ones replaced.
            needed = anywhere(ended & ~spares.ready)
            states = jax.lax.cond(needed, self._replace_used, lambda _, x: x.state, taken, spares)
            spares = Spares(states, (spares.ready | needed) & ~ended)
        fresh = Instance(states, jnp.zeros_like(instances.length))
        instances = jax.vmap(optax.tree.where)(ended, fresh, instances)
        return instances, Supply(taken + ended, spares, stock)

    def stocked(self, supply: Supply, steps: int) -> Supply:
        """Returns the supply for some steps: a stock if that is faster, and otherwise `supply`."""
        if not (self._is_eager and self._is_random):
            return supply
        ahead = supply.taken[None] + jnp.arange(1, steps + 1)[:, None]
        numbers = jax.tree.map(lambda x: x[None], self.episodes).plus(ahead)
        return Supply(jnp.zeros_like(supply.taken), None, self._states(numbers))

    @staticmethod
    def unstocked(before: Supply, after: Supply) -> Supply:
        """Returns the supply to go on with, once `stocked(before)` has become `after`."""
        if after.spares is not None:
            return after
        return before._replace(taken=before.taken + after.taken)

    def kept(self, supply: Supply) -> Spares:
        """Returns the spares for the member to keep.

        Where starts are computed eagerly, none is ready: one that a checkpoint brought from another
        device would be that of an earlier episode by now.
        """
        assert supply.spares is not None
        return supply.spares._replace(ready=supply.spares.ready & (not self._is_eager))

    @property
    def _is_random(self) -> bool:
        return bool(jax.tree.leaves(self.env.reset_noise))

    @functools.cached_property
    def _is_cheap(self) -> bool:
        draws = jax.eval_shape(functools.partial(noise.draw, self.env.reset_noise), self.key)
        return cost.work(self.env.reset, draws) <= CHEAP_RESET

    @property
    def _is_eager(self) -> bool:
        """Whether computing a start at each step is faster than asking if one is needed."""
        return self._is_cheap and not (self._is_random and prefers_branches())

    def _replace_used(self, taken: Array, spares: Spares) -> Any:
        following = self.episodes.plus(taken + 1)
        if self._is_cheap:
            return self._states(following)
        rows = jnp.arange(len(taken)), following
        return map_where(_state, (self.env, self.key), rows, spares.state, ~spares.ready)

    def _states(self, episodes: Counter64) -> Any:
        """Returns the start states of the episodes with these `[..., num_envs]` numbers."""
        shape = episodes.low.shape
        instances = jnp.broadcast_to(jnp.arange(shape[-1]), shape)
        draws = noise.draw_packed(self.env.reset_noise, self.key, episodes, rows=instances)
        reset = functools.partial(_reset, self.env)
        for axis, size in enumerate(reversed(shape)):
            reset = jax.vmap(reset, -1 - axis, axis_size=size)
        return reset(draws)


def _state(problem: tuple[Env, Array], row: tuple[Array, Counter64]) -> Any:
    (env, key), (instance, episode) = problem, row
    return _reset(env, noise.draw_packed(env.reset_noise, key, episode, rows=instance))


def _reset(env: Env, draws: Any) -> Any:
    return jax.tree.map(jnp.asarray, env.reset(draws))
