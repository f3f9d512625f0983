"""What all agents with a network share: its layers, and gradient descent on it."""

import abc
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

from jaxrl.agents.networks import Convolutions, Torso, default_convolutions, is_image
from jaxrl.backend import Precision
from jaxrl.core import (
    Agent,
    Budget,
    Clock,
    Env,
    FieldError,
    InputError,
    Space,
    field,
    schedules,
)
from jaxrl.core.callables import CallableSpec
from jaxrl.core.spaces import zeros
from jaxrl.core.tracing import ContractError, explain_errors

Trained = tuple[Any, optax.OptState]  # the parameters, and the optimiser's state


class NeuralState(struct.PyTreeNode):
    network: nn.Module = struct.field(pytree_node=False)
    params: Any
    optimizer_state: optax.OptState
    clock: Clock


def _read_optimizer(given: Any, folder: Path) -> CallableSpec | None:
    if given is None:
        return None
    recipe = CallableSpec.of(given)
    if isinstance(recipe.target, optax.GradientTransformation):
        return recipe
    if "learning_rate" in dict(recipe.keywords):
        raise InputError("gets its learning rate from the field learning_rate. Set that instead.")
    try:
        # By name, so that a config or a run directory cannot call just any function.
        signature = inspect.signature(recipe.target)
        signature.bind(**dict(recipe.keywords), learning_rate=signature.parameters["learning_rate"])
    except (TypeError, ValueError, KeyError):
        raise InputError(
            f"{given!r} should be a function that makes an optimiser from the keyword "
            "`learning_rate`, such as optax.rmsprop, and take the other keywords given."
        ) from None
    return recipe


class Neural(Agent):
    """An agent that learns the parameters of one Flax module."""

    gamma: float = field(0.99, ge=0, le=1, help="Discount for each step.")
    reward_scale: float = field(0.1, gt=0, help="Factor on rewards while learning.")

    hidden_sizes: tuple[int, ...] = field((64, 64), ge=1, le=2**14, help="Widths of ReLU layers.")
    convolutions: Convolutions | None = field(
        None,
        ge=1,
        le=2**12,
        help="Channels, kernel and stride of each layer for images. By default to suit their size.",
    )
    layer_norm: bool = field(False, help="Normalise each hidden layer before its ReLU.")
    matmul_precision: Precision = field(
        "float32", help="Of training on an accelerator. A CPU, and all grading, use float32."
    )

    optimizer: Any = field(
        None, read=_read_optimizer, help="Your own, as in optax:rmsprop. By default Adam."
    )
    learning_rate: float = field(2e-3, gt=0, help="The optimiser's step size at the start.")
    learning_rate_decay: float = field(
        0.95, ge=0, le=1, help="Share of the learning rate that is lost, linearly, by the end."
    )
    max_gradient_norm: float = field(10.0, gt=0, help="Longer gradients are scaled down to this.")

    default_num_envs = 16

    @abc.abstractmethod
    def build(self, env: Env) -> nn.Module:
        """The network, whose `__call__` takes one input and uses every parameter."""

    def input_space(self, env: Env) -> Space:
        return env.observation_space

    def unused(self) -> dict[str, str]:
        rates = ("learning_rate", "learning_rate_decay") if self._has_finished_optimizer else ()
        return super().unused() | dict.fromkeys(rates, "optimizer")

    def check_env(self, env: Env) -> None:
        super().check_env(env)
        space = self.input_space(env)
        if self.convolutions and not is_image(space):
            raise FieldError(
                "agent.convolutions", f"need [height, width, channels] images, not {space}."
            )
        side = min(space.shape[:2], default=0)
        for _, size, stride in self.convolutions or ():
            if size > side:
                raise FieldError(
                    "agent.convolutions", f"have a kernel of {size} for {side} pixels."
                )
            side = (side - size) // stride + 1
        if self.optimizer:
            with explain_errors(str(self.optimizer), key="agent.optimizer"):
                jax.eval_shape(self._try_optimizer)

    def init(self, key: Array, env: Env, budget: Budget) -> NeuralState:
        network = self.build(env)
        params = network.init(key, zeros(self.input_space(env)))
        return NeuralState(network, params, self._optimizer(0.0).init(params), Clock.start(budget))

    def torso(self, env: Env) -> Torso:
        space, given = self.input_space(env), self.convolutions
        convolutions = default_convolutions(space) if given is None else given
        return Torso(space, convolutions, self.hidden_sizes, self.layer_norm)

    def descend(
        self, loss: Callable[[Any], tuple[Array, Any]], trained: Trained, clock: Clock
    ) -> tuple[Trained, Any]:
        """One step down `loss(params)`, which also gives something to report."""
        params, optimizer_state = trained
        gradient, report = jax.grad(loss, has_aux=True)(params)
        optimizer = self._optimizer(clock.progress)
        change, optimizer_state = optimizer.update(gradient, optimizer_state, params)
        return (optax.apply_updates(params, change), optimizer_state), report

    def _optimizer(self, progress: Any) -> optax.GradientTransformation:
        rate = schedules.decayed(self.learning_rate, self.learning_rate_decay, progress)
        clip = optax.clip_by_global_norm(self.max_gradient_norm)
        if self.optimizer:  # not flattened, since it may treat each array in its own way
            return optax.chain(clip, self._own(rate))
        return optax.flatten(optax.chain(clip, optax.adam(rate)))

    def _try_optimizer(self) -> None:
        optimizer, params = self._own(jnp.float32(1)), {"params": {"kernel": jnp.ones((2, 2))}}
        if not isinstance(optimizer, optax.GradientTransformation):
            raise ContractError("makes no Optax optimiser.")
        optimizer.update(params, optimizer.init(params), params)

    def _own(self, rate: Any) -> optax.GradientTransformation:
        if self._has_finished_optimizer:
            return self.optimizer.target
        return self.optimizer(learning_rate=rate)

    @property
    def _has_finished_optimizer(self) -> bool:
        """Whether it is like `optax.adam(1e-3)`, which has its learning rate already."""
        return isinstance(getattr(self.optimizer, "target", None), optax.GradientTransformation)
