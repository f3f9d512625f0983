"""What happened during a stretch of training, as sums that can be added up."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxrl.core import InputError, Metrics
from jaxrl.core.summation import KahanSum

_OVER_EPISODES = ("return", "episode_length")


def measured(metrics: Metrics) -> Metrics:
    """An agent's metrics as summands. Those that are NaN do not count."""
    sums: Metrics = {}
    for name, value in metrics.items():
        if jnp.shape(value):
            raise InputError(f"The agent's metric {name!r} should be a scalar.")
        known = ~jnp.isnan(value)
        sums |= {name: jnp.where(known, jnp.float32(value), 0), f"{name}/count": jnp.float32(known)}
    return sums


def joined(*groups: Metrics) -> Metrics:
    """All groups as one. No name may hide another."""
    names = [name for group in groups for name in group]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"There is already a metric named {name!r}. Give yours another name.")
    return {name: value for group in groups for name, value in group.items()}


def no_totals(like: Metrics) -> dict[str, Any]:
    """Running totals at 0. Counts are exact as they are, and the others are a `KahanSum`."""
    zeros = {name: jnp.zeros_like(x) for name, x in like.items()}
    return {name: x if _is_count(name) else KahanSum.of(x) for name, x in zeros.items()}


def added(totals: dict[str, Any], terms: Metrics) -> dict[str, Any]:
    return {
        name: x + terms[name] if _is_count(name) else x.plus(terms[name])
        for name, x in totals.items()
    }


def values_of(totals: dict[str, Any]) -> Metrics:
    return {name: x if _is_count(name) else x.value for name, x in totals.items()}


def _is_count(name: str) -> bool:
    return name in ("steps", "episodes") or name.endswith("/count")


class Tally(struct.PyTreeNode):
    """Named sums in one array, so that a chunk costs one transfer to the host.

    `steps` and `episodes` are counts. `return` and `episode_length` are summed over the episodes
    that ended within the stretch, a name with a twin `name/count` over that many measurements, and
    all others over the steps.
    """

    sums: Any  # [..., names]
    names: tuple[str, ...] = struct.field(pytree_node=False)
    agent_names: tuple[str, ...] = struct.field(pytree_node=False, default=())

    @classmethod
    def of(cls, of_agent: Metrics, *others: Metrics) -> "Tally":
        sums = joined(of_agent, *others)
        return cls(jnp.stack(list(sums.values())), tuple(sums), tuple(of_agent))

    def __getitem__(self, name: str) -> Any:
        return self.sums[..., self.names.index(name)]

    def mean(self, name: str) -> Any:
        """NaN where there was nothing to take the mean of."""
        over = "episodes" if name in _OVER_EPISODES else "steps"
        count = self[f"{name}/count" if f"{name}/count" in self.names else over]
        return self[name] / count.__array_namespace__().where(count > 0, count, np.nan)

    def curves(self) -> dict[str, Any]:
        """For tallies `[..., points]`. A name that begins `cumulative_` gets its running total."""
        return {
            name: self[name].cumsum(axis=-1) if name.startswith("cumulative_") else self.mean(name)
            for name in self.names
            if not _is_count(name)
        }
