"""A slowly changing copy of a network's parameters, from which targets are computed."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import optax
from jax import Array

from jaxrl.components.optimizers import TrainState
from jaxrl.core import Fields, field, schedules

DEFAULT_TAU = 0.02  # of a target network that is updated after every rollout


class TargetNetworkSettings(Fields):
    """The fields of the target network."""

    target_network: bool = field(True, help="Compute targets from a slow copy of the network.")
    target_period: int = field(
        1,
        ge=1,
        le=2**30,
        static=False,
        only_if={"target_network": True},
        help="Environment steps between updates of the target network; at most one per rollout.",
    )
    target_step_size: float | None = field(
        None,
        gt=0,
        le=1,
        only_if={"target_network": True},
        help="Polyak coefficient (tau); 1 is a hard copy. By default 0.02, or 1 with a period.",
    )


class TargetNetwork(NamedTuple):
    """The state of a target network.

    Attributes:
        params: The copy of the parameters, or None if the target network is switched off.
        phase: The environment steps so far, modulo `target_period`.
    """

    params: Any
    phase: Array

    def bind(self, online: TrainState) -> Any:
        """Returns the module of `online` with these parameters, or its own if there are none."""
        return online.module.bind(online.params if self.params is None else self.params)


def init(settings: TargetNetworkSettings, online: TrainState) -> TargetNetwork:
    """Returns a target network that starts as a copy of `online`."""
    return TargetNetwork(online.params if settings.target_network else None, jnp.int32(0))


def update(
    settings: TargetNetworkSettings, target: TargetNetwork, online: TrainState, steps: int
) -> TargetNetwork:
    """Sets target = (1 - tau) * target + tau * online, once in each `target_period`.

    Args:
        settings: The target network's fields.
        target: The target network.
        online: The network that it follows.
        steps: The environment steps since the last call.
    """
    if not settings.target_network:
        return target
    phase, due = schedules.periodic(target.phase, steps, settings.target_period)
    default = jnp.where(settings.target_period > 1, 1.0, DEFAULT_TAU)
    tau = default if settings.target_step_size is None else settings.target_step_size
    params = optax.incremental_update(online.params, target.params, jnp.where(due, tau, 0.0))
    return TargetNetwork(params, phase)
