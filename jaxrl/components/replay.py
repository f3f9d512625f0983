"""Experience replay: when learning starts, and what each gradient step learns from."""

from typing import Any

import jax.numpy as jnp
import optax
from jax import Array

from jaxrl.components import sum_tree
from jaxrl.components.buffer import Batch, ReplayBuffer, num_slots
from jaxrl.components.n_step import Experience
from jaxrl.core import Budget, Clock, Env, FieldError, Fields, Transition, field, schedules
from jaxrl.core.noise import Bits, Uniform, draw, is_key

PRIORITY_OFFSET = 1e-3  # added to each error, so that every experience may be sampled again
_REPLAY = {"replay": True}
_PRIORITIZED = {"replay": True, "prioritized": True}


class ReplaySettings(Fields):
    """The fields of experience replay."""

    n_step: int = field(1, ge=1, le=64, help="Rewards in a target before it bootstraps.")
    rollout_length: int = field(1, ge=1, le=2**16, help="Steps of each instance between updates.")
    updates: int = field(1, ge=1, le=2**12, help="Gradient steps after each rollout.")
    huber_delta: float | None = field(
        None, gt=0, help="Scaled error at which the loss turns linear. By default it stays squared."
    )

    replay: bool = field(True, help="Learn from a replay buffer, not from the latest rollout.")
    buffer_size: int = field(50_000, ge=1, le=2**30, only_if=_REPLAY, help="Replay capacity.")
    batch_size: int = field(128, ge=1, le=2**20, only_if=_REPLAY, help="Minibatch size.")
    learning_starts: int = field(
        1000, ge=0, le=2**30, static=False, only_if=_REPLAY, help="Steps before the first update."
    )

    prioritized: bool = field(False, only_if=_REPLAY, help="Prioritized experience replay.")
    priority_exponent: float = field(
        0.6, ge=0, le=1, only_if=_PRIORITIZED, help="Exponent (alpha) of TD errors; 0 is uniform."
    )
    importance_exponent: float = field(
        0.4,
        ge=0,
        le=1,
        only_if=_PRIORITIZED,
        help="Initial exponent (beta) of the importance weights. It rises to 1 by the end.",
    )

    def validate(self) -> None:
        """Refuses a minibatch that is larger than the buffer."""
        super().validate()
        if self.replay and self.batch_size > self.buffer_size:
            raise FieldError(
                "batch_size",
                f"{self.batch_size} is more than the replay buffer holds. "
                f"Lower it to {self.buffer_size}, or raise buffer_size.",
            )


def init(settings: ReplaySettings, env: Env, num_envs: int) -> ReplayBuffer | None:
    """Returns an empty buffer for the output of an `NStepWindow`, or None if replay is off."""
    if not settings.replay:
        return None
    rollout = Experience.of(Transition.zeros(env, (settings.rollout_length * num_envs,)), 0.0)
    placeholders = (settings.n_step - 1) * num_envs
    return ReplayBuffer.empty(rollout, settings.buffer_size, placeholders, settings.prioritized)


def sample_noise(settings: ReplaySettings, num_envs: int) -> Any:
    """Declares the noise of `sample`, with a leading axis of `settings.updates`."""
    if settings.replay and settings.prioritized:
        slots = num_slots(settings.buffer_size, settings.rollout_length * num_envs)
        return Uniform((settings.updates, sum_tree.depth(slots), settings.batch_size))
    return Bits((settings.updates, 2, settings.batch_size)) if settings.replay else ()


def sample(settings: ReplaySettings, buffer: ReplayBuffer, noise: Array, clock: Clock) -> Batch:
    """Samples `batch_size` experiences with replacement, uniformly or by priority.

    Args:
        settings: The fields of the replay.
        buffer: The buffer to sample from.
        noise: One entry of what `sample_noise` declares, or a JAX key.
        clock: Anneals the exponent beta of the importance weights.

    Returns:
        The batch. With priorities p, its weights are (the lowest p in the batch / p) ** beta.
    """
    if is_key(noise):
        noise = draw(sample_noise(settings, clock.budget.num_envs), noise)[0]
    if buffer.priorities is None:
        return buffer.sample(noise)
    batch = buffer.at(buffer.priorities.sample(noise))
    priorities = buffer.priorities.get(batch.slots)
    beta = schedules.linear(settings.importance_exponent, 1.0, 1.0, clock.progress)
    return batch._replace(weights=(priorities.min() / priorities) ** beta)


def td_loss(settings: ReplaySettings, errors: Array) -> Array:
    """Returns half the square of each error, or with `huber_delta` its Huber loss.

    Only the square is minimized by the mean of the targets, which the Bellman equation asks for.
    """
    if settings.huber_delta is None:
        return optax.l2_loss(errors)
    return optax.huber_loss(errors, delta=settings.huber_delta)


def update_priorities(
    settings: ReplaySettings, buffer: ReplayBuffer | None, batch: Batch, errors: Array, enabled: Any
) -> ReplayBuffer | None:
    """Sets the priorities of a batch to (|error| + 0.001) ** alpha, if the buffer has priorities.

    Args:
        settings: The fields of the replay.
        buffer: The buffer that the batch came from.
        batch: The sampled batch.
        errors: `[batch_size]` TD errors.
        enabled: A scalar. Where it is false, the priorities stay as they are.
    """
    if buffer is None or (tree := buffer.priorities) is None:
        return buffer
    new = (jnp.abs(errors) + PRIORITY_OFFSET) ** settings.priority_exponent
    new = jnp.where(enabled, new, tree.get(batch.slots))
    return buffer.replace(priorities=tree.set(batch.slots, new))


def can_learn(settings: ReplaySettings, clock: Clock) -> Array:
    """Returns whether `clock` has counted `learning_starts` steps, and enough for one batch."""
    steps, needed = clock.steps.as_float(), _steps_for_a_batch(settings, clock.budget.num_envs)
    return (steps >= needed) & (steps >= settings.learning_starts * settings.replay)


def check_budget(settings: ReplaySettings, budget: Budget) -> None:
    """Raises `FieldError` if a rollout overflows the buffer, or `budget` ends before an update."""
    if settings.replay:
        check_capacity(settings.buffer_size, settings.rollout_length * budget.num_envs)
    needed = _steps_for_a_batch(settings, budget.num_envs)
    if settings.replay and isinstance(settings.learning_starts, int):  # unknown while traced
        needed = max(needed, settings.learning_starts)
    if budget.steps < needed:
        other = ", or lower agent.learning_starts and agent.batch_size" if settings.replay else ""
        problem = f"{budget.steps} end before the first update"
        raise FieldError("steps", f"{problem}. Raise them to {needed} or more{other}.")


def check_capacity(buffer_size: int, rollout_steps: int) -> None:
    """Raises `FieldError` if a buffer of `buffer_size` cannot hold one rollout of all instances."""
    if buffer_size < rollout_steps:
        problem = f"{buffer_size} cannot hold one rollout. Raise it to {rollout_steps} or more."
        raise FieldError("agent.buffer_size", problem)


def _steps_for_a_batch(settings: ReplaySettings, num_envs: int) -> int:
    batch = settings.batch_size if settings.replay else settings.rollout_length * num_envs
    return batch + (settings.n_step - 1) * num_envs
