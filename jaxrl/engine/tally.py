"""What happened during a stretch of training, as sums that can be added up."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxrl.core import Metrics

_OVER_EPISODES = ("return", "episode_length")


class Tally(struct.PyTreeNode):
    """Named sums in one array, so that a chunk costs one transfer to the host.

    `steps` and `episodes` are counts. `return` and `episode_length` are summed over the episodes
    that ended within the stretch, and all others over its steps.
    """

    sums: Any  # [..., names]
    names: tuple[str, ...] = struct.field(pytree_node=False)

    @classmethod
    def of(cls, sums: Metrics) -> "Tally":
        return cls(jnp.stack(list(sums.values())), tuple(sums))

    def __getitem__(self, name: str) -> Any:
        return self.sums[..., self.names.index(name)]

    def mean(self, name: str) -> Any:
        """The mean for a step or for an episode. NaN if no episode ended."""
        count = self["episodes" if name in _OVER_EPISODES else "steps"]
        return self[name] / count.__array_namespace__().where(count > 0, count, np.nan)

    def curves(self) -> dict[str, Any]:
        """For tallies `[..., points]`. A name that begins `cumulative_` gets its running total."""
        return {
            name: self[name].cumsum(axis=-1) if name.startswith("cumulative_") else self.mean(name)
            for name in self.names
            if name not in ("steps", "episodes")
        }
