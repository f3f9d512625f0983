"""Gradient descent on a Flax module, with clipping and a linearly decaying learning rate."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import linen as nn
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxrl.core import Clock, Fields, InputError, Space, field, schedules
from jaxrl.core.callables import CallableSpec
from jaxrl.core.spaces import zeros
from jaxrl.core.tracing import ContractError, explain_errors


def _takes_rate(optimizer: CallableSpec | None) -> bool:
    """False for an optimizer such as `optax.adam(1e-3)`, which has its learning rate already."""
    return optimizer is None or not isinstance(optimizer.target, optax.GradientTransformation)


def _read_optimizer(given: Any, folder: Path) -> CallableSpec | None:
    if given is None:
        return None
    if not _takes_rate(spec := CallableSpec.of(given)):
        return spec
    if "learning_rate" in dict(spec.keywords):
        raise InputError("gets its learning rate from the field learning_rate. Set that instead.")
    try:
        # By name, so that a config or a run directory cannot call just any function.
        signature = inspect.signature(spec.target)
        signature.bind(**dict(spec.keywords), learning_rate=signature.parameters["learning_rate"])
    except (TypeError, ValueError, KeyError):
        raise InputError(
            f"{given!r} should be a function that makes an optimizer from the keyword "
            "`learning_rate`, such as optax.rmsprop, and take the other keywords given."
        ) from None
    return spec


class OptimizerSettings(Fields):
    """The fields of the optimizer."""

    optimizer: Any = field(
        None, read=_read_optimizer, help="An Optax optimizer, as in optax:rmsprop. By default Adam."
    )
    learning_rate: float = field(
        3e-3, gt=0, only_if={"optimizer": _takes_rate}, help="Initial learning rate."
    )
    learning_rate_decay: float = field(
        0.99,
        ge=0,
        le=1,
        only_if={"optimizer": _takes_rate},
        help="Fraction of the learning rate that is annealed away, linearly, by the end.",
    )
    max_gradient_norm: float = field(10.0, gt=0, help="Gradients are clipped to this global norm.")


class TrainState(struct.PyTreeNode):
    """A network in training.

    Attributes:
        module: The Flax module. Its `__call__` takes one input and uses every parameter.
        params: The module's variables.
        optimizer_state: The state of the optimizer.
    """

    module: nn.Module = struct.field(pytree_node=False)
    params: Any
    optimizer_state: optax.OptState


def init(settings: OptimizerSettings, key: Array, module: nn.Module, space: Space) -> TrainState:
    """Initializes a module and its optimizer.

    Args:
        settings: The optimizer's fields.
        key: The JAX key that the parameters are drawn with.
        module: A Flax module for one input.
        space: The space of that input.
    """
    params = module.init(key, zeros(space))
    return TrainState(module, params, _optimizer(settings, 0.0).init(params))


def gradient_step(
    settings: OptimizerSettings,
    state: TrainState,
    loss: Callable[[Any], Any],
    clock: Clock,
    has_aux: bool = False,
    enabled: ArrayLike = True,
) -> tuple[TrainState, Any]:
    """Takes one optimizer step down the clipped gradient of a loss.

    Args:
        settings: The optimizer's fields.
        state: The network to update.
        loss: A scalar function of the parameters.
        clock: Decides how far the learning rate has decayed.
        has_aux: Whether `loss` returns a pair of the loss and anything else, as for `jax.grad`.
        enabled: A scalar. Where it is false, the state is returned unchanged.

    Returns:
        The updated state, and what `loss` returned for the parameters before the step.
    """
    value, gradient = jax.value_and_grad(loss, has_aux=has_aux)(state.params)
    optimizer = _optimizer(settings, clock.progress)
    change, optimizer_state = optimizer.update(gradient, state.optimizer_state, state.params)
    params = optax.apply_updates(state.params, change)
    updated = state.replace(params=params, optimizer_state=optimizer_state)
    # This is a select, because under `vmap` a `lax.cond` would copy the replay buffer.
    return updated if enabled is True else optax.tree.where(enabled, updated, state), value


def check(settings: OptimizerSettings) -> None:
    """Raises `FieldError` if the user's optimizer in `settings` cannot take a step."""

    def step() -> None:
        optimizer, params = (
            _user_optimizer(settings, jnp.float32(1)),
            {"params": {"kernel": jnp.ones((2, 2))}},
        )
        if not isinstance(optimizer, optax.GradientTransformation):
            raise ContractError("makes no Optax optimizer.")
        optimizer.update(params, optimizer.init(params), params)

    if settings.optimizer:
        with explain_errors(str(settings.optimizer), key="agent.optimizer"):
            jax.eval_shape(step)


def _optimizer(settings: OptimizerSettings, progress: ArrayLike) -> optax.GradientTransformation:
    rate = schedules.decayed(settings.learning_rate, settings.learning_rate_decay, progress)
    clip = optax.clip_by_global_norm(settings.max_gradient_norm)
    if settings.optimizer:  # not flattened, since it may treat each array in its own way
        return optax.chain(clip, _user_optimizer(settings, rate))
    return optax.flatten(optax.chain(clip, optax.adam(rate)))


def _user_optimizer(settings: OptimizerSettings, rate: Array) -> optax.GradientTransformation:
    spec = settings.optimizer
    return spec(learning_rate=rate) if _takes_rate(spec) else spec.target
