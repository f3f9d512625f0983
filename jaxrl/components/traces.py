"""Eligibility traces, for tables and for linear weights."""

from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl import rules
from jaxrl.backend.indexing import Index
from jaxrl.components.tables import StepSize, TableSettings, ValueTable
from jaxrl.core import Transition, field


class TraceSettings(TableSettings):
    """The fields of a table with traces."""

    lambda_: float = field(0.8, ge=0, le=1, help="Trace decay, which multiplies gamma.")
    trace: Literal["replacing", "accumulating"] = field(
        "replacing", help="Whether a visit sets its trace to 1 or adds 1."
    )


class TDErrors(NamedTuple):
    """What one step contributes to a learner with traces.

    Attributes:
        own: The TD error of the step's own estimate.
        past: The TD error that the earlier steps learn from.
        discount: The step's discount before gamma. Where it is negative, the turn has passed to the
            opponent, and the traces change their sign.
        kept: Whether the traces of the earlier steps are kept, and not cut.
    """

    own: Array
    past: Array
    discount: Array
    kept: ArrayLike = True


def sarsa_errors(
    q: Array, next_q: Array, step: Transition, next_action: Array, gamma: ArrayLike
) -> TDErrors:
    """Returns the error r + gamma * Q(s', a') - Q(s, a) of one step.

    Args:
        q: `[actions]` values of the step's observation.
        next_q: `[actions]` values of the next observation.
        step: One transition.
        next_action: The action a' that will be taken next.
        gamma: The discount factor.
    """
    taken, next_value = rules.pick(q, step.action), rules.pick(next_q, next_action)
    error = rules.td_error(step.reward, step.discount * gamma, next_value, taken)
    return TDErrors(error, error, step.discount)


def q_errors(q: Array, next_q: Array, step: Transition, gamma: ArrayLike, cut: bool) -> TDErrors:
    """Returns r + gamma * max Q(s') less Q(s, a) for the step, and less max Q(s) for the past.

    Args:
        q: `[actions]` values of the step's observation.
        next_q: `[actions]` values of the next observation.
        step: One transition.
        gamma: The discount factor.
        cut: Whether an action that is not greedy cuts the traces (Watkins), or not (Peng).
    """
    backup = step.reward, step.discount * gamma, rules.best_value(next_q, step.next_mask)
    taken, best = rules.pick(q, step.action), rules.best_value(q, step.mask)
    own, past = rules.td_error(*backup, taken), rules.td_error(*backup, best)
    return TDErrors(own, past, step.discount, not cut or taken == best)


def update(
    trace: Array,
    gradient: Array,
    errors: TDErrors,
    decay: Any,
    replacing: bool,
    sparse: bool = True,
) -> tuple[Array, Array]:
    """Does `trace = decay * trace + gradient`, and weights the traces by their TD errors.

    Args:
        trace: `[num_envs, *shape]` traces.
        gradient: `[num_envs, *shape]` gradients of the estimates of this step.
        errors: `[num_envs]` errors.
        decay: Gamma times lambda.
        replacing: Whether a gradient that is not 0 replaces its trace.
        sparse: Whether gradients are 0 or 1. The mean is then over the instances with a trace.

    Returns:
        The `shape` direction in which the weights should move, as a mean over the instances, and
            the new traces.
    """
    decays = jnp.where(errors.kept, decay, 0 * errors.own)
    own, past_error, discount, decay = (
        jnp.expand_dims(x, range(1, trace.ndim)) for x in (*errors[:3], decays)
    )
    past = jnp.where((gradient != 0) & replacing, 0.0, decay * trace)
    trace = jnp.float32(past + gradient)
    eligible = jnp.maximum(jnp.sum(jnp.minimum(jnp.abs(trace), 1), axis=0), 1)
    total = jnp.sum(past * past_error + gradient * own, axis=0)
    return total / (eligible if sparse else len(trace)), jnp.where(discount < 0, -trace, trace)


def update_table(
    settings: TraceSettings, table: ValueTable, trace: Array, index: Index, errors: Any, gamma: Any
) -> tuple[ValueTable, Array]:
    """Marks the visited entries in the traces, then does `values += step_size * error * trace`.

    Args:
        settings: The fields of the table and its traces.
        table: The estimates.
        trace: `[num_envs, *table shape]` traces, so a step costs a pass over the table.
        index: An `int[num_envs]` array for each axis of the table.
        errors: `[num_envs]` `TDErrors`.
        gamma: The discount factor.

    Returns:
        The table and the traces.
    """
    visited = jnp.bool(True)
    for grid, position in zip(jnp.indices(table.values.shape, sparse=True), index, strict=True):
        visited &= grid[None] == jnp.expand_dims(position, range(1, trace.ndim))
    replacing = settings.trace == "replacing"
    direction, trace = update(trace, visited, errors, gamma * settings.lambda_, replacing)
    table = table.visit(arrivals := jnp.sum(visited, axis=0))
    step_size = StepSize.of(settings)(table.visits, jnp.maximum(arrivals, 1))
    return table.add(step_size * direction), trace
