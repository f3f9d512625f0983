"""Making learning independent of units: standardized observations and scaled values.

Both rest on running statistics of all that the member has experienced. No formula here adds an
epsilon, which would have a unit. So multiplying the rewards or an element of the observations by a
power of two changes no bit of what a network is given.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxrl.core import ArraySpace, Box, Fields, Space, Transition, field
from jaxrl.core.images import channel_axis, holds_pixels
from jaxrl.core.spaces import ImageLayout, map_leaves, map_spaces

CLIP = 10.0  # standard deviations
RETURN_SIZE = 3.0  # the root mean square of the scaled returns
LARGEST_REWARD = 30.0  # after scaling


class StandardizationSettings(Fields):
    """The field that switches the standardization of observations."""

    standardize: bool = field(
        True, help="Standardize observations by running statistics, not by the space's bounds."
    )


class NormalizationSettings(StandardizationSettings):
    """The fields that decide the units of a network's inputs and outputs."""

    reward_scale: float | None = field(
        None, gt=0, help="Fixed factor on the rewards. By default it adapts to the returns' size."
    )
    images: ImageLayout = field(
        "auto", help="Which observations are images, and where their channels are."
    )


class Moments(NamedTuple):
    """The running mean and variance of each element of an array."""

    mean: Array
    variance: Array

    @classmethod
    def start(cls, shape: tuple[int, ...]) -> "Moments":
        """Returns the moments of no samples."""
        return cls(jnp.zeros(shape, jnp.float32), jnp.zeros(shape, jnp.float32))

    def update(self, samples: Array, weight: Array) -> "Moments":
        """Takes in `[n, *shape]` samples, which make up the fraction `weight` of all so far."""
        # Deviations from a sample are exactly 0 for a constant, and small in spite of an offset.
        origin = jnp.where(weight == 1, jnp.float32(samples[0]), self.mean)
        deviations = jnp.float32(samples) - origin[None]
        step, square = weight * jnp.mean(deviations, axis=0), jnp.mean(deviations**2, axis=0)
        return Moments(origin + step, self.variance + weight * (square - self.variance) - step**2)

    def standardize(self, values: Array) -> Array:
        """Returns the clipped z-scores of `[..., *shape]` values. A constant element gives 0."""
        factor = jnp.where(self.variance > 0, jax.lax.rsqrt(self.variance), 0.0)
        mean, factor = (jnp.broadcast_to(x, values.shape) for x in (self.mean, factor))
        return jnp.clip((jnp.float32(values) - mean) * factor, -CLIP, CLIP)


class Standardizer(struct.PyTreeNode):
    """Standardizes each box in an observation. Pixels and discrete values pass unchanged.

    Attributes:
        space: The space of the observations.
        moments: The `Moments` of each leaf of the space, or None for one that passes unchanged.
        count: The number of observations so far, or None if all leaves pass unchanged.
    """

    space: Space = struct.field(pytree_node=False)
    moments: Any = None
    count: Any = None

    @classmethod
    def start(cls, settings: StandardizationSettings, space: Space, images: ImageLayout) -> Any:
        """Returns a standardizer that has seen nothing, and that does nothing if it is off."""

        def empty(leaf: ArraySpace) -> Moments | None:
            return Moments.start(leaf.shape) if _applies(settings, leaf, images) else None

        moments = map_leaves(empty, space)
        return cls(space, moments, jnp.float32(0) if jax.tree.leaves(moments) else None)

    def update(self, observations: Any) -> "Standardizer":
        """Takes in observations with any leading axes."""
        if self.count is None:
            return self
        samples = map_leaves(lambda x, y: y.reshape(-1, *x.shape), self.space, observations)
        count = self.count + (new := len(jax.tree.leaves(samples)[0]))

        def update(_: ArraySpace, moments: Moments | None, values: Array) -> Moments | None:
            return None if moments is None else moments.update(values, new / count)

        moments = map_leaves(update, self.space, self.moments, samples)
        return self.replace(moments=moments, count=count)

    def __call__(self, observation: Any) -> Any:
        """Standardizes one observation or a batch."""
        if self.count is None:
            return observation
        return map_leaves(
            lambda _, moments, x: x if moments is None else moments.standardize(x),
            self.space,
            self.moments,
            observation,
        )


def standardized(settings: StandardizationSettings, space: Space, images: ImageLayout) -> Space:
    """Returns the space of what a `Standardizer` gives, in which its boxes have no bounds."""

    def unbounded(leaf: ArraySpace) -> ArraySpace:
        if isinstance(leaf, Box) and _applies(settings, leaf, images):
            return Box(-np.inf, np.inf, leaf.shape, layout=leaf.layout)
        return leaf

    return map_spaces(unbounded, space)


def _applies(settings: StandardizationSettings, leaf: ArraySpace, images: ImageLayout) -> bool:
    """Pixels have no units, so they keep their fixed encoding."""
    if not (settings.standardize and isinstance(leaf, Box)):
        return False
    return channel_axis(leaf, images) is None or not holds_pixels(leaf)


class ReturnStatistics(NamedTuple):
    """Running statistics of single steps, from which the size of the returns follows.

    A return is `G = r + d * G'`, where d is gamma, 0 at the end of an episode, or minus gamma if
    the opponent moves next. If G' is taken to be independent of r and d, then

        E[G] = E[r] / E[1 - d]    and    E[G^2] = (E[r^2] + 2 E[r d] E[G]) / E[1 - d^2].

    This needs no episode to end and no order of the steps, so it serves for fixed data too.

    Attributes:
        means: The means of r, r^2, r d, 1 - d and 1 - d^2.
        largest: The largest absolute reward.
        steps: The number of steps.
    """

    means: Array
    largest: Array
    steps: Array

    @classmethod
    def start(cls) -> "ReturnStatistics":
        """Returns the statistics of no steps."""
        return cls(jnp.zeros(5, jnp.float32), jnp.float32(0), jnp.float32(0))

    def update(self, steps: Transition, gamma: ArrayLike) -> "ReturnStatistics":
        """Takes in transitions with any leading axes."""
        r = steps.reward.ravel()
        d = jnp.float32(jnp.where(steps.truncated, 0.0, gamma * steps.discount)).ravel()
        means = jnp.mean(jnp.stack([r, r * r, r * d, 1 - d, 1 - d * d]), axis=1)
        count, largest = self.steps + len(r), jnp.maximum(self.largest, jnp.max(jnp.abs(r)))
        return ReturnStatistics(self.means + len(r) / count * (means - self.means), largest, count)

    @property
    def reward_scale(self) -> Array:
        """The factor that gives the returns the size `RETURN_SIZE`, or 1 until there is a reward.

        A rare reward is far above the typical return, so it is also kept to `LARGEST_REWARD`.
        """
        reward, square, product, *leaks = self.means
        # Without discounting, an episode that has not ended yet counts as ending now.
        leak, square_leak = (jnp.maximum(x, 1 / self.steps) for x in leaks)
        mean_square = jnp.maximum((square + 2 * product * reward / leak) / square_leak, square)
        unit = jnp.maximum(jnp.sqrt(mean_square) / RETURN_SIZE, self.largest / LARGEST_REWARD)
        return jnp.where(unit > 0, 1 / unit, 1.0)


class Normalizer(NamedTuple):
    """The units of a network. It learns from standardized observations and scaled rewards.

    Attributes:
        standardizer: Standardizes observations.
        returns: The statistics behind the reward scale, or None if the settings fix it.
    """

    standardizer: Standardizer
    returns: ReturnStatistics | None

    def update(self, steps: Transition, gamma: ArrayLike) -> "Normalizer":
        """Takes in transitions with any leading axes. Call it before learning from them."""
        returns = None if self.returns is None else self.returns.update(steps, gamma)
        return Normalizer(self.standardizer.update(steps.observation), returns)


def init(settings: NormalizationSettings, space: Space) -> Normalizer:
    """Returns a normalizer that has seen nothing, for inputs from `space`."""
    returns = ReturnStatistics.start() if settings.reward_scale is None else None
    return Normalizer(Standardizer.start(settings, space, settings.images), returns)


def reward_scale(settings: NormalizationSettings, normalizer: Normalizer) -> Array:
    """Returns the current factor on the rewards, and so on the values that the network gives."""
    returns = normalizer.returns
    return jnp.float32(settings.reward_scale) if returns is None else returns.reward_scale


def normalize(settings: NormalizationSettings, normalizer: Normalizer, steps: Any) -> Any:
    """Returns `Transition`s or `Experience`s in the network's units."""
    return steps._replace(
        observation=normalizer.standardizer(steps.observation),
        next_observation=normalizer.standardizer(steps.next_observation),
        reward=reward_scale(settings, normalizer) * steps.reward,
    )


def loss_metric(normalizer: Normalizer, loss: Array) -> dict[str, Array]:
    """Returns the metric `loss`. An adaptive scale is undone, as for a squared error."""
    returns = normalizer.returns
    return {"loss": loss if returns is None else loss / returns.reward_scale**2}
