"""Eligibility traces over a table, for control and for prediction."""

from typing import Literal

import jax.numpy as jnp
from jax import Array

from jaxrl.agents.estimates import Estimates, Estimator, shifted, visited
from jaxrl.core import field


class Tracer(Estimator):
    """Each instance has a trace of the table's shape, so a step costs a pass over the table."""

    lambda_: float = field(0.8, ge=0, le=1, help="Share of a trace that is kept, besides gamma.")
    trace: Literal["replacing", "accumulating"] = field(
        "replacing", help="Whether a visit sets its trace to 1 or adds 1."
    )

    def spread(
        self,
        table: Estimates,
        trace: Array,
        index: tuple[Array, ...],
        error: Array,
        past_error: Array,
        decay: Array,
    ) -> tuple[Estimates, Array]:
        """Returns the table and `[num_envs, *shape]` traces after a step.

        The entry at `index` learns from `error`. Earlier ones learn from `past_error`, by their
        traces after `decay`. Each of these is `[num_envs]`. An entry that several instances would
        move takes the mean.
        """
        axes = range(1, trace.ndim)
        error, past_error, decay = (jnp.expand_dims(x, axes) for x in (error, past_error, decay))
        grids = jnp.indices(table.values.shape, sparse=True)
        here = jnp.bool(True)
        for grid, position in zip(grids, index, strict=True):
            here &= grid[None] == jnp.expand_dims(position, axes)

        past = jnp.where(here & (self.trace == "replacing"), 0.0, decay * trace)
        trace = jnp.float32(past + here)
        errors = jnp.sum(past * past_error + here * error, axis=0)
        arrivals = jnp.sum(here, axis=0)
        visits = visited(table.visits, arrivals)
        step_size = self.step_size(visits, jnp.maximum(arrivals, 1))
        change = step_size * errors / jnp.maximum(jnp.sum(jnp.minimum(trace, 1), axis=0), 1)
        return shifted(table._replace(visits=visits), change), trace
