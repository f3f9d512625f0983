"""Tables of value estimates, and the step sizes by which they move toward their targets."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxrl import rules
from jaxrl.backend import materialize
from jaxrl.backend.indexing import Index, gather_elements, scatter_elements
from jaxrl.components.requirements import state_shape, table_shape
from jaxrl.core import Dict, Env, Fields, InputError, Metrics, Space, field
from jaxrl.core.summation import KahanSum

MAX_ENTRIES = 2**30
PAIRWISE_INSTANCES = 64  # up to here, comparing all pairs is cheaper than a pass over the table


class TableSettings(Fields):
    """The fields of a table. An entry's nth step size is `learning_rate / n**visit_exponent`."""

    initial_value: float = field(0.0, help="Initial estimate. An optimistic one explores.")
    learning_rate: float | None = field(
        None, gt=0, le=1, help="Constant step size. By default steps shrink with the visit count."
    )
    visit_exponent: float | None = field(
        None,
        ge=0,
        le=1,
        help="Step n is divided by n**this. By default 0.6 (bandits 1), or 0 with learning_rate.",
    )

    default_exponent: ClassVar[float] = 0.6  # where neither of the two is given


@dataclasses.dataclass(frozen=True)
class StepSize:
    """The step size `rate / visits**exponent`, which is constant if the exponent is None."""

    rate: float
    exponent: float | None

    @classmethod
    def of(cls, settings: TableSettings) -> "StepSize":
        """Returns the step size that `settings` describe, with their defaults filled in."""
        rate, exponent = settings.learning_rate, settings.visit_exponent
        if rate is None:
            return cls(1.0, settings.default_exponent if exponent is None else exponent)
        return cls(rate, exponent)

    def __call__(self, visits: Any, arrivals: ArrayLike = 1) -> Any:
        """Returns the step for the mean error of `arrivals` updates, which `visits` includes."""
        if self.exponent is None:
            return self.rate
        fraction = jnp.float32(arrivals) / jnp.maximum(jnp.float32(visits), 1)
        return self.rate * jnp.exp(self.exponent * jnp.log(fraction))  # `**` is not vectorized


class ValueTable(NamedTuple):
    """A table of estimates, as three arrays of one shape.

    Attributes:
        values: The estimates.
        visits: The number of updates of each, or None if nothing needs it.
        residue: The compensation of Kahan's summation, without which small steps would be lost.
        space: The dictionary space whose leaves are the first axes, or None for any other space.
    """

    values: Array
    visits: Array | None
    residue: Array
    space: Dict | None = None

    def add(self, change: Array) -> "ValueTable":
        """Adds `change`, an array of the table's shape, to the values."""
        values, residue = KahanSum(self.values, self.residue).plus(change)
        return self._replace(values=values, residue=residue)

    def visit(self, arrivals: Array) -> "ValueTable":
        """Adds `arrivals`, of the table's shape, to the counts. They stop at 2**32 - 1."""
        if self.visits is None:
            return self
        room = np.uint32(2**32 - 1) - self.visits
        return self._replace(visits=self.visits + jnp.minimum(jnp.uint32(arrivals), room))

    def td_update(
        self,
        index: Index,
        step_size: Callable[[Any, Array], Any],
        reward: ArrayLike,
        discount: ArrayLike = 0.0,
        next_value: ArrayLike = 0.0,
        enabled: ArrayLike = True,
    ) -> tuple["ValueTable", Metrics]:
        """Does `values[index] += step_size * (reward + discount * next_value - values[index])`.

        Instances that share an entry move it once, by their mean error. They all write the same
        number, so the order of the writes does not matter.

        Args:
            index: An `int[num_envs]` array for each axis of the table.
            step_size: A function of the visits and the arrivals, such as a `StepSize`.
            reward: `[num_envs]` rewards.
            discount: `[num_envs]` discounts, which are 0 at a termination.
            next_value: `[num_envs]` values to bootstrap from.
            enabled: A scalar. Where it is false, the table stays as it is.

        Returns:
            The table, and the mean absolute error as the metric `td_error`.
        """
        flat = jnp.ravel_multi_index(index, self.values.shape, mode="clip")
        entries = jax.tree.map(lambda x: gather_elements(x, index), self)
        errors = materialize(rules.td_error(reward, discount, next_value, entries.values))
        arrivals, errors = mean_by_entry(flat, self.values.size, errors)
        entries = entries.visit(jnp.where(enabled, arrivals, 0))
        change = step_size(entries.visits, arrivals) * errors
        entries = entries.add(materialize(jnp.where(enabled, change, 0.0)))
        table = jax.tree.map(lambda x, y: scatter_elements(x, index, y), self, entries)
        return table, {"td_error": jnp.where(enabled, jnp.mean(jnp.abs(errors)), jnp.nan)}


def init(settings: TableSettings, space: Space, *axes: int, counted: bool = False) -> ValueTable:
    """Returns an untrained table.

    Args:
        settings: The table's fields.
        space: A discrete space, or a dictionary of them, each of which becomes an axis.
        *axes: The lengths of further axes, such as the number of actions.
        counted: Whether to count visits even if the step size does not need them.
    """
    shape = (*state_shape(space), *axes)
    start = 0.0 if settings.initial_value is None else settings.initial_value
    values = jnp.full(shape, start, jnp.float32)
    counted |= StepSize.of(settings).exponent is not None
    visits = jnp.zeros(shape, jnp.uint32) if counted else None
    return ValueTable(
        values, visits, jnp.zeros_like(values), space if isinstance(space, Dict) else None
    )


def index_of(observation: Any, *rest: Array) -> Index:
    """Returns the index of an observation in a table, followed by those of further axes."""
    return (*jax.tree.leaves(observation), *rest)


def flat_index(space: Space, observation: Any) -> Array:
    """Returns the number of an observation among all those of `space`, in row-major order."""
    return jnp.ravel_multi_index(index_of(observation), state_shape(space), mode="clip")


def check_env(env: Env) -> None:
    """Raises `InputError` unless a table can hold a value for each state and action of `env`."""
    if math.prod(table_shape(env)) > MAX_ENTRIES:
        raise InputError(f"its table would have more than {MAX_ENTRIES:,} entries.")


def mean_by_entry(entries: Array, size: int, errors: Array) -> tuple[Array, Array]:
    """Averages the errors of the samples that belong to the same entry of a table.

    Args:
        entries: `int[samples]` flat indices.
        size: The number of entries in the table.
        errors: `[samples]` errors.

    Returns:
        For each sample, how many samples have its entry, and their mean error.
    """
    if len(entries) == 1:
        return jnp.ones(1, jnp.int32), errors
    if len(entries) <= PAIRWISE_INSTANCES:
        same = entries[:, None] == entries[None, :]
        count, total = jnp.sum(same, axis=1), jnp.sum(jnp.where(same, errors[None], 0.0), axis=1)
    else:
        count = jnp.bincount(entries, length=size)[entries]
        total = jax.ops.segment_sum(errors, entries, size)[entries]
    return count, jnp.float32(total / count)
