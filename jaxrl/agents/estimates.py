"""A table of estimates, and the step sizes by which they move towards their targets."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxrl import rules
from jaxrl.agents.policies import count_actions
from jaxrl.backend import materialize
from jaxrl.backend.indexing import Index, gather_elements, scatter_elements
from jaxrl.core import Agent, Discrete, Env, InputError, Metrics, field
from jaxrl.core.summation import KahanSum

MAX_ENTRIES = 2**30
COMPARED_INSTANCES = 64  # up to here, comparing all pairs is cheaper than a pass over the table


class Estimates(NamedTuple):
    """Three arrays of one shape."""

    values: Array
    visits: Array | None  # None where the step sizes do not need them
    residue: Array  # as in `KahanSum`; without it, small steps get lost


class Backup(NamedTuple):
    """The parts of the target `reward + discount * next_value`."""

    reward: ArrayLike
    discount: ArrayLike = 0.0
    next_value: ArrayLike = 0.0


class Estimator(Agent):
    """An agent with a table. The nth update of an entry has the size learning_rate / n**omega."""

    initial_value: float = field(0.0, help="Every estimate at the start. A high one explores.")
    learning_rate: float | None = field(
        None, gt=0, le=1, help="A constant step size. By default steps shrink with the visits."
    )
    visit_exponent: float | None = field(
        None, ge=0, le=1, help="The nth step of an entry is divided by n to this power; 1 averages."
    )

    default_exponent: ClassVar[float] = 0.6  # where neither of the two is given

    def check_env(self, env: Env) -> None:
        states, actions = table_shape(env)
        if states * actions > MAX_ENTRIES:
            raise InputError(f"its table would have more than {MAX_ENTRIES:,} entries.")

    def estimates(self, shape: tuple[int, ...], counted: bool = False) -> Estimates:
        """An untrained table. It counts visits if the step size needs them, or if `counted`."""
        start = 0.0 if self.initial_value is None else self.initial_value
        values = jnp.full(shape, start, jnp.float32)
        counted |= self._exponent is not None
        visits = jnp.zeros(shape, jnp.uint32) if counted else None
        return Estimates(values, visits, jnp.zeros_like(values))

    def step_size(self, visits: Any, arrivals: ArrayLike = 1) -> Any:
        """For the mean error of `arrivals` updates at once, which `visits` includes."""
        rate = 1.0 if self.learning_rate is None else self.learning_rate
        if self._exponent is None:
            return rate
        share = jnp.float32(arrivals) / jnp.maximum(jnp.float32(visits), 1)
        return rate * jnp.exp(self._exponent * jnp.log(share))  # a power would not be vectorised

    def move(
        self, table: Estimates, index: Index, backup: Backup, ready: ArrayLike = True
    ) -> tuple[Estimates, Metrics]:
        """Moves the entry of each instance towards its target, if `ready`.

        Instances that share an entry move it once, towards their mean target. They all write the
        same numbers, so the order of the writes does not matter.
        """
        flat = jnp.ravel_multi_index(index, table.values.shape, mode="clip")
        old = jax.tree.map(lambda x: gather_elements(x, index), table)
        arrivals, errors = pool(
            flat, table.values.size, materialize(rules.td_error(*backup, old.values))
        )
        visits = visited(old.visits, jnp.where(ready, arrivals, 0))
        change = self.step_size(visits, arrivals) * errors
        new = shifted(old._replace(visits=visits), materialize(jnp.where(ready, change, 0.0)))
        table = jax.tree.map(lambda x, y: scatter_elements(x, index, y), table, new)
        return table, {"td_error": jnp.where(ready, jnp.mean(jnp.abs(errors)), jnp.nan)}

    @property
    def _exponent(self) -> float | None:
        if self.visit_exponent is None and self.learning_rate is None:
            return self.default_exponent
        return self.visit_exponent


def table_shape(env: Env) -> tuple[int, int]:
    """The numbers of observations and of actions."""
    observations = env.observation_space
    if not isinstance(observations, Discrete):
        raise InputError(f"it needs discrete observations, and these are {observations}.")
    return observations.n, count_actions(env)


def pool(places: Array, size: int, errors: Array) -> tuple[Array, Array]:
    """For each instance, how many share its entry, and their mean error."""
    if len(places) == 1:
        return jnp.ones(1, jnp.int32), errors
    if len(places) <= COMPARED_INSTANCES:
        same = places[:, None] == places[None, :]
        count, total = jnp.sum(same, axis=1), jnp.sum(jnp.where(same, errors[None], 0.0), axis=1)
    else:
        count = jnp.bincount(places, length=size)[places]
        total = jax.ops.segment_sum(errors, places, size)[places]
    return count, jnp.float32(total / count)


def visited(visits: Array | None, arrivals: Array) -> Array | None:
    """The counts after `arrivals`. They stop at 2**32 - 1, and do not wrap round."""
    if visits is None:
        return None
    return visits + jnp.minimum(jnp.uint32(arrivals), np.uint32(2**32 - 1) - visits)


def shifted(table: Estimates, change: Array) -> Estimates:
    """Adds `change` to the values."""
    values, residue = KahanSum(table.values, table.residue).plus(change)
    return Estimates(values, table.visits, residue)
