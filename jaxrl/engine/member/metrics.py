"""What happened during a segment of training, as sums that can be added up."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jax import Array

from jaxrl.core import InputError, Metrics, Transition
from jaxrl.core.summation import KahanSum


class MetricSums(struct.PyTreeNode):
    """Named sums in one array, so that a chunk costs one transfer to the host.

    `steps` and `episodes` are counts. `return` and `episode_length` are summed over the episodes
    that ended within the segment, a name that has a `name/count` beside it over that many
    measurements, and all others over the steps.

    Attributes:
        values: The sums, as `[..., names]`.
        names: The name of each column.
        agent_names: Those of the names that come from the agent's metrics.
    """

    values: Any
    names: tuple[str, ...] = struct.field(pytree_node=False)
    agent_names: tuple[str, ...] = struct.field(pytree_node=False, default=())

    @classmethod
    def of(cls, of_agent: Metrics, *others: Metrics) -> "MetricSums":
        """Stacks the agent's scalar sums and the others."""
        sums = merge(of_agent, *others)
        return cls(jnp.stack(list(sums.values())), tuple(sums), tuple(of_agent))

    def __getitem__(self, name: str) -> Any:
        return self.values[..., self.names.index(name)]

    def mean(self, name: str) -> Any:
        """Returns the mean of a metric, which is NaN where nothing was measured."""
        over = "episodes" if name in ("return", "episode_length") else "steps"
        count = self[f"{name}/count" if f"{name}/count" in self.names else over]
        return self[name] / count.__array_namespace__().where(count > 0, count, np.nan)

    def curves(self) -> dict[str, Any]:
        """Returns each metric's means, or its running total if its name begins `cumulative_`."""
        return {
            name: self[name].cumsum(axis=-1) if name.startswith("cumulative_") else self.mean(name)
            for name in self.names
            if not _is_count(name)
        }


class EpisodeReturns(NamedTuple):
    """Adds up an instance's rewards over a segment, and splits them into episodes' returns.

    One running sum serves both, since each sum costs time at each step.
    """

    so_far: KahanSum
    at_last_ending: KahanSum

    def add(self, step: Transition) -> "EpisodeReturns":
        """Adds the reward of one step."""
        so_far = self.so_far.plus(step.reward)
        return EpisodeReturns(so_far, optax.tree.where(step.ended, so_far, self.at_last_ending))

    def split(self, ongoing: KahanSum, any_ended: Array) -> tuple[Array, KahanSum]:
        """Returns the summed returns of the episodes that ended, and the ongoing one's reward.

        Args:
            ongoing: The reward of the episode that was ongoing when the segment began.
            any_ended: Whether an episode ended within the segment.
        """
        returns = jnp.where(any_ended, ongoing.plus(self.at_last_ending.value).value, 0.0)
        ongoing = optax.tree.where(any_ended, KahanSum.of(jnp.zeros_like(returns)), ongoing)
        for now, then in zip(self.so_far, self.at_last_ending, strict=True):
            ongoing = ongoing.plus(now - then)
        return returns, ongoing


def with_counts(metrics: Metrics) -> Metrics:
    """Returns an agent's metrics as terms to add up, each with a count. A NaN does not count."""
    sums: Metrics = {}
    for name, value in metrics.items():
        if jnp.shape(value):
            raise InputError(f"The agent's metric {name!r} should be a scalar.")
        known = ~jnp.isnan(value)
        sums |= {name: jnp.where(known, jnp.float32(value), 0), f"{name}/count": jnp.float32(known)}
    return sums


def merge(*groups: Metrics) -> Metrics:
    """Returns groups of metrics as one, and refuses a name that would hide another."""
    names = [name for group in groups for name in group]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"There is already a metric named {name!r}. Give yours another name.")
    return {name: value for group in groups for name, value in group.items()}


def zero_totals(like: Metrics) -> dict[str, Any]:
    """Returns running totals at 0. Counts are exact as they are; the others are a `KahanSum`."""
    zeros = {name: jnp.zeros_like(x) for name, x in like.items()}
    return {name: x if _is_count(name) else KahanSum.of(x) for name, x in zeros.items()}


def accumulate(totals: dict[str, Any], terms: Metrics) -> dict[str, Any]:
    """Adds a term to each of the running totals."""
    return {k: x + terms[k] if _is_count(k) else x.plus(terms[k]) for k, x in totals.items()}


def read_totals(totals: dict[str, Any]) -> Metrics:
    """Returns the value of each running total."""
    return {name: x if _is_count(name) else x.value for name, x in totals.items()}


def _is_count(name: str) -> bool:
    return name in ("steps", "episodes") or name.endswith("/count")
