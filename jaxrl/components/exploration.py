"""Choosing exploratory actions from action values."""

from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl import rules
from jaxrl.backend import unrolled
from jaxrl.core import Clock, Fields, field, schedules
from jaxrl.core.noise import Uniform, sample

NO_ACTION = -1
# The default temperature, as a fraction of the gaps between values, and the time in which it falls.
FIRST_TEMPERATURE, LAST_TEMPERATURE, COOLING_FRACTION = 0.5, 0.15, 0.4
_EPSILON = {"exploration": "epsilon-greedy"}
_EXPLORING = {"exploration": lambda rule: rule != "greedy"}


class ExplorationSettings(Fields):
    """The fields of epsilon-greedy and Boltzmann exploration."""

    exploration: Literal["epsilon-greedy", "boltzmann", "greedy"] = field(
        "epsilon-greedy", help="How actions are chosen in training."
    )
    epsilon: float = field(
        0.1, ge=0, le=1, only_if=_EPSILON, help="Final probability of a random action."
    )
    epsilon_start: float = field(
        1.0, ge=0, le=1, only_if=_EPSILON | {"epsilon_decay": bool}, help="Initial epsilon."
    )
    epsilon_decay: float = field(
        0.4,
        ge=0,
        le=1,
        only_if=_EPSILON,
        help="Fraction of the steps over which epsilon decays linearly; 0 keeps it constant.",
    )
    temperature: float | None = field(
        None,
        ge=0,
        only_if={"exploration": "boltzmann"},
        help="Softmax temperature, in reward units. By default it follows the gaps between values.",
    )


class ExtendedExplorationSettings(ExplorationSettings):
    """Adds temporally extended exploration, and the defaults of the agents with Q-networks."""

    epsilon: float = 0.01
    epsilon_decay: float = 0.3
    extended: bool = field(
        True, only_if=_EXPLORING, help="Temporally extended exploration: repeat random actions."
    )
    hold: float = field(
        0.85,
        ge=0,
        lt=1,
        only_if=_EXPLORING | {"extended": True},
        help="Probability that an exploratory action is repeated for another step.",
    )


class Memory(NamedTuple):
    """What an online learner keeps for one instance. The parts that it does not need are None.

    Attributes:
        next_action: The action that an on-policy update has already used, and that must therefore
            be taken next. It is `NO_ACTION` at the start of an episode.
        trace: The eligibility trace.
    """

    next_action: Any = None
    trace: Any = None


def probabilities(settings: ExplorationSettings, q: Array, mask: Any, clock: Clock) -> Array:
    """Returns the `[actions]` probabilities of the behavior policy. Ties are broken uniformly.

    Args:
        settings: The fields of the exploration.
        q: `[actions]` values, in the environment's reward units.
        mask: `bool[actions]`, the legal actions, or None if all are.
        clock: Decides how far epsilon has decayed.
    """
    if settings.exploration == "boltzmann":
        given = settings.temperature
        return rules.boltzmann(q, mask, _temperature(q, mask, clock) if given is None else given)
    if settings.exploration == "greedy":
        return rules.greedy(q, mask)
    ends = settings.epsilon_start, settings.epsilon
    epsilon = schedules.linear(*ends, settings.epsilon_decay, clock.progress)
    return rules.epsilon_greedy(q, mask, epsilon)


def _temperature(q: Array, mask: Any, clock: Clock) -> Array:
    """Returns a falling fraction of the mean gap between the best legal action and the others."""
    shortfall = rules.best_value(q, mask) - q
    worse = (shortfall > 0) & (True if mask is None else mask)
    gap = unrolled.sum(jnp.where(worse, shortfall, 0.0)) / jnp.maximum(unrolled.sum(worse), 1)
    return gap * schedules.linear(
        FIRST_TEMPERATURE, LAST_TEMPERATURE, COOLING_FRACTION, clock.progress
    )


def choose(
    settings: ExplorationSettings,
    q: Array,
    mask: Any,
    clock: Clock,
    noise: Array,
    chosen: Any = None,
) -> Array:
    """Samples an action from the behavior policy.

    Args:
        settings: The fields of the exploration.
        q: `[actions]` values, in the environment's reward units.
        mask: `bool[actions]`, the legal actions, or None if all are.
        clock: Decides how far epsilon has decayed.
        noise: A scalar uniform draw.
        chosen: An action that was chosen in advance. It is returned unless it is `NO_ACTION`.
    """
    action = sample(probabilities(settings, q, mask, clock), noise)
    return action if chosen is None else jnp.where(chosen == NO_ACTION, action, chosen)


def choose_each(
    settings: ExplorationSettings, q: Array, masks: Any, clock: Clock, noise: Array
) -> Array:
    """Applies `choose` to `[num_envs, actions]` values and masks, with `[num_envs]` noise."""
    return jax.vmap(lambda q, mask, noise: choose(settings, q, mask, clock, noise))(q, masks, noise)


def extended_memory(settings: ExtendedExplorationSettings) -> Any:
    """Returns the memory of `choose_extended` at the start of an episode."""
    return jnp.int32(NO_ACTION) if settings.extended else ()


def extended_noise(settings: ExtendedExplorationSettings) -> Any:
    """Declares the noise of `choose_extended`."""
    return Uniform(), Uniform() if settings.extended else None


def choose_extended(
    settings: ExtendedExplorationSettings, q: Array, mask: Any, clock: Clock, noise: Any, held: Any
) -> tuple[Any, Array]:
    """Samples like `choose`, and with `extended` repeats an exploratory action while it is legal.

    Args:
        settings: The fields of the exploration.
        q: `[actions]` values, in the environment's reward units.
        mask: `bool[actions]`, the legal actions, or None if all are.
        clock: Decides how far epsilon has decayed.
        noise: The draws that `extended_noise` declares.
        held: The instance's memory, which is the action that is being repeated, if any.

    Returns:
        The next memory and the action.
    """
    behavior = probabilities(settings, q, mask, clock)
    action = sample(behavior, noise[0])
    if not settings.extended:
        return held, action
    repeating = (held != NO_ACTION) & (True if mask is None else mask[held])
    exploring = jnp.where(repeating, 1.0, rules.exploration_fraction(q, mask, behavior, action))
    action = jnp.where(repeating, held, action)
    return jnp.where(noise[1] < exploring * settings.hold, action, NO_ACTION), action
