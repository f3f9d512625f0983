"""What happened during a stretch of training, as sums that can be added up."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np


class Tally(NamedTuple):
    """Sums over a member's steps. The episodes are those that ended within the stretch."""

    steps: Any
    reward: Any
    episodes: Any
    episode_return: Any
    episode_length: Any
    metrics: dict[str, Any]  # the environment's and the agent's, weighted by steps

    def means(self) -> dict[str, Any]:
        """The means, by name. Those over episodes are NaN where none ended."""
        where: Any = np.where if isinstance(self.episodes, np.ndarray) else jnp.where
        episodes = where(self.episodes > 0, self.episodes, np.nan)
        return {
            "return": self.episode_return / episodes,
            "episode_length": self.episode_length / episodes,
            "reward": self.reward / self.steps,
        } | {name: total / self.steps for name, total in self.metrics.items()}
