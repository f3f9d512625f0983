"""Eligibility traces, for tables and for linear weights."""

from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl import rules
from jaxrl.agents.estimates import Estimates, Estimator, shifted, visited
from jaxrl.core import Transition, field


class Errors(NamedTuple):
    own: Array  # of the step's own estimate
    past: Array  # that the steps before it learn from
    discount: Array  # the step's; where it is negative, the traces change sides with the turn
    kept: ArrayLike = True  # whether the traces of the steps before it go on


def sarsa_errors(
    q: Array, next_q: Array, step: Transition, next_action: Array, gamma: ArrayLike
) -> Errors:
    taken, next_value = rules.pick(q, step.action), rules.pick(next_q, next_action)
    error = rules.td_error(step.reward, step.discount * gamma, next_value, taken)
    return Errors(error, error, step.discount)


def q_errors(q: Array, next_q: Array, step: Transition, gamma: ArrayLike, cut: bool) -> Errors:
    """Watkins's form cuts the traces at an action that is not greedy. Peng's does not."""
    backup = step.reward, step.discount * gamma, rules.best_value(next_q, step.next_mask)
    taken, best = rules.pick(q, step.action), rules.best_value(q, step.mask)
    own, past = rules.td_error(*backup, taken), rules.td_error(*backup, best)
    return Errors(own, past, step.discount, not cut or taken == best)


def follow(
    trace: Array, gradient: Array, errors: Errors, decay: Any, replacing: bool, sparse: bool = True
) -> tuple[Array, Array]:
    """The direction in which the weights move, and the traces after a step.

    Traces and gradients are `[num_envs, *shape]`, and errors `[num_envs]`. The direction is the
    mean over the instances: if gradients are `sparse` ones of 0 and 1, over those that it concerns.
    """
    decays = jnp.where(errors.kept, decay, 0 * errors.own)
    own, past_error, discount, decay = (
        jnp.expand_dims(x, range(1, trace.ndim)) for x in (*errors[:3], decays)
    )
    past = jnp.where((gradient != 0) & replacing, 0.0, decay * trace)
    trace = jnp.float32(past + gradient)
    concerned = jnp.maximum(jnp.sum(jnp.minimum(jnp.abs(trace), 1), axis=0), 1)
    total = jnp.sum(past * past_error + gradient * own, axis=0)
    return total / (concerned if sparse else len(trace)), jnp.where(discount < 0, -trace, trace)


class Tracer(Estimator):
    """Each instance has a trace of the table's shape, so a step costs a pass over the table."""

    lambda_: float = field(0.8, ge=0, le=1, help="Share of a trace that is kept, besides gamma.")
    trace: Literal["replacing", "accumulating"] = field(
        "replacing", help="Whether a visit sets its trace to 1 or adds 1."
    )

    def spread(
        self, table: Estimates, trace: Array, index: tuple[Array, ...], errors: Errors, gamma: Any
    ) -> tuple[Estimates, Array]:
        """The table and the traces after a step of each instance, from the entry at its `index`."""
        here = jnp.bool(True)
        for grid, position in zip(jnp.indices(table.values.shape, sparse=True), index, strict=True):
            here &= grid[None] == jnp.expand_dims(position, range(1, trace.ndim))
        direction, trace = follow(
            trace, here, errors, gamma * self.lambda_, self.trace == "replacing"
        )
        arrivals = jnp.sum(here, axis=0)
        visits = visited(table.visits, arrivals)
        step_size = self.step_size(visits, jnp.maximum(arrivals, 1))
        return shifted(table._replace(visits=visits), step_size * direction), trace
