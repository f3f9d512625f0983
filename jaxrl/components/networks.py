"""Building and checking the networks that an agent's fields describe."""

import dataclasses
from pathlib import Path
from typing import Any

import jax
from flax import linen as nn
from jax import Array

from jaxrl.backend import Precision
from jaxrl.components.layers import Convolutions, Encoded, FeedForward, Torso, is_image
from jaxrl.components.requirements import num_actions
from jaxrl.core import Env, FieldError, Fields, InputError, Space, field
from jaxrl.core.callables import CallableSpec
from jaxrl.core.spaces import zeros
from jaxrl.core.tracing import ContractError, explain_errors

SMALL_IMAGE: Convolutions = ((16, 3, 1),)  # as for MinAtar (Young and Tian, 2019)
LARGE_IMAGE: Convolutions = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # as for Atari; needs 36 x 36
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


class NetworkSettings(Fields):
    """The fields of any network: its hidden layers, and the scale of the values that it learns."""

    reward_scale: float = field(0.1, gt=0, help="Factor on the rewards that the network learns.")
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
    layer_norm: bool = field(False, only_if=_BUILT_IN)
    dueling: bool = field(False, only_if=_BUILT_IN, help="Dueling head: state value + advantages.")


def torso(settings: NetworkSettings, space: Space) -> Torso:
    """Returns the hidden layers that `settings` describe, for inputs from `space`."""
    convolutions = settings.convolutions
    if convolutions is None:
        side = min(space.shape[:2]) if is_image(space) else 0
        convolutions = LARGE_IMAGE if side >= 36 else SMALL_IMAGE if side >= 3 else ()
    return Torso(space, convolutions, settings.hidden_sizes, settings.layer_norm)


def q_network(settings: QNetworkSettings, env: Env) -> nn.Module:
    """Returns the module that maps one observation of `env` to `[actions]` Q-values."""
    if settings.network:
        return Encoded(env.observation_space, settings.network)
    return FeedForward(torso(settings, env.observation_space), num_actions(env), settings.dueling)


def check_torso(settings: NetworkSettings, space: Space) -> None:
    """Raises `FieldError` if the convolutions of `settings` do not fit inputs from `space`."""
    key, side = "agent.convolutions", min(space.shape[:2], default=0)
    if settings.convolutions and not is_image(space):
        raise FieldError(key, f"need [height, width, channels] images, not {space}.")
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
