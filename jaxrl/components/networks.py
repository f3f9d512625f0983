"""Building and checking the networks that an agent's fields describe."""

import dataclasses
from pathlib import Path
from typing import Any

import jax
from flax import linen as nn
from jax import Array

from jaxrl.backend import Precision
from jaxrl.components.layers import Convolutions, Encoded, FeedForward, Torso
from jaxrl.components.normalization import NormalizationSettings, standardized
from jaxrl.components.requirements import num_actions
from jaxrl.core import Env, FieldError, InputError, Space, field
from jaxrl.core.callables import CallableSpec
from jaxrl.core.images import channel_axis
from jaxrl.core.spaces import leaves, zeros
from jaxrl.core.tracing import ContractError, explain_errors

_BUILT_IN = {"network": None}


def _read_network(given: Any, folder: Path) -> CallableSpec | None:
    if given is None:
        return None
    keywords = {}
    if isinstance(given, nn.Module):
        own = [x for x in dataclasses.fields(given) if x.name not in ("parent", "name")]
        keywords = {x.name: y for x in own if (y := getattr(given, x.name)) is not x.default}
        given = type(given)
    spec = CallableSpec.of(given, keywords)
    if not (isinstance(spec.target, type) and issubclass(spec.target, nn.Module)):
        raise InputError(f"{given!r} is not a flax.linen.Module.")
    return spec


class NetworkSettings(NormalizationSettings):
    """The fields of any network: its hidden layers, and the units that it learns in."""

    hidden_sizes: tuple[int, ...] = field(
        (64, 64), ge=1, le=2**14, help="Widths of the dense ReLU layers."
    )
    convolutions: Convolutions | None = field(
        None,
        ge=1,
        le=2**12,
        help="Channels, kernel size and stride of each convolution. By default to suit the image.",
    )
    layer_norm: bool = field(False, help="Layer normalization before each ReLU.")
    matmul_precision: Precision = field(
        "float32", help="Precision of training on an accelerator. CPUs and evaluation use float32."
    )


class QNetworkSettings(NetworkSettings):
    """The fields of a network with one output for each discrete action."""

    network: Any = field(
        None,
        read=_read_network,
        help="Your own Flax module for Q-values. By default the built-in layers.",
    )
    hidden_sizes: tuple[int, ...] = field(NetworkSettings.hidden_sizes, only_if=_BUILT_IN)
    convolutions: Convolutions | None = field(None, only_if=_BUILT_IN)
    layer_norm: bool = field(True, only_if=_BUILT_IN)
    dueling: bool = field(False, only_if=_BUILT_IN, help="Dueling head: state value + advantages.")


def torso(settings: NetworkSettings, space: Space) -> Torso:
    """Returns the hidden layers for observations from `space`, once they are standardized."""
    return Torso(
        standardized(settings, space, settings.images),
        settings.images,
        settings.convolutions,
        settings.hidden_sizes,
        settings.layer_norm,
        # Before the scale is known, no other initial value has a meaning.
        zero_output=settings.reward_scale is None,
    )


def q_network(settings: QNetworkSettings, env: Env) -> nn.Module:
    """Returns the module that maps one observation of `env` to `[actions]` Q-values."""
    if settings.network:
        inputs = standardized(settings, env.observation_space, settings.images)
        return Encoded(inputs, settings.images, settings.network)
    return FeedForward(torso(settings, env.observation_space), num_actions(env), settings.dueling)


def check_torso(settings: NetworkSettings, space: Space) -> None:
    """Raises `FieldError` if the convolutions of `settings` do not fit inputs from `space`."""
    key, axes = "agent.convolutions", {x: channel_axis(x, settings.images) for x in leaves(space)}
    sides = [min(x.shape[1:] if y == 0 else x.shape[:2]) for x, y in axes.items() if y is not None]
    if settings.convolutions and not sides:
        raise FieldError(key, f"need images, such as [height, width, channels], not {space}.")
    side = min(sides, default=0)
    for _, size, stride in settings.convolutions or ():
        if size > side:
            raise FieldError(key, f"have a kernel of {size} for {side} pixels.")
        side = (side - size) // stride + 1


def check_q_network(settings: QNetworkSettings, env: Env) -> None:
    """Raises `InputError` unless the network gives a value for each action of `env`."""

    def run(key: Array) -> None:
        network, observation = q_network(settings, env), zeros(env.observation_space)
        variables = network.init(key, observation)
        if set(variables) != {"params"}:
            raise ContractError(f"should have parameters alone, not {list(variables)}.")
        for dtype in {x.dtype for x in jax.tree.leaves(variables) if x.dtype.itemsize < 4}:
            raise ContractError(
                f"has {dtype} parameters, in which small updates are lost. "
                "Leave param_dtype at float32; its dtype may be narrower."
            )
        if (shape := getattr(network.apply(variables, observation), "shape", None)) != (actions,):
            raise ContractError(f"should give a value for each of {actions} actions, not {shape}.")

    actions = num_actions(env)
    check_torso(settings, env.observation_space)
    if settings.network:
        with explain_errors(f"{settings.network}, given one observation,", key="agent.network"):
            jax.eval_shape(run, jax.eval_shape(jax.random.key, 0))
