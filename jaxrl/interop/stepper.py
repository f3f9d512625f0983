"""Instances that a Python program steps, one call at a time, with NumPy arrays."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl import rules
from jaxrl.core import Discrete, Env, InputError, noise
from jaxrl.core.counter import Counter64
from jaxrl.engine import check_shapes, instance
from jaxrl.engine.streams import Streams, member_key


class View(NamedTuple):
    """What a call gives, as `[count]` of each."""

    observation: Any
    reward: Any
    terminated: Any
    truncated: Any
    info: dict[str, Any]


class _Batch(NamedTuple):
    instances: instance.Instance
    ended: Array
    time: Counter64
    streams: Streams


class Stepper:
    """An instance whose episode has ended ignores its next action, and starts another.

    A game is in the form that is scored, against its fixed opponent.
    """

    def __init__(self, env: Env, count: int) -> None:
        check_shapes(env)
        self.env, self.count = env.for_evaluation(), count
        self._batch: Any = None
        self._start, self._step = jax.jit(self._started), jax.jit(self._stepped)

    @property
    def started(self) -> bool:
        return self._batch is not None

    def reset(self, seed: int, redraw: bool) -> View:
        """An environment that draws its problem keeps the last one, unless `redraw`."""
        problem = None if redraw or not self.started else self._batch.streams.problem
        self._batch, view = self._start(np.uint32(seed), problem)
        return jax.tree.map(np.array, view)

    def step(self, actions: Any) -> View:
        self._batch, view = self._step(self._batch, self._checked(np.asarray(actions)))
        return jax.tree.map(np.array, view)

    def scenes(self) -> list[tuple[Env, Any]]:
        """Each instance's problem and state, to draw."""
        if not self.started:
            raise InputError("There is nothing to draw before a reset.")
        env, states = self.env.draw(self._batch.streams.problem), self._batch.instances.state
        states = jax.device_get(states)
        return [(env, jax.tree.map(lambda x, i=i: x[i], states)) for i in range(self.count)]

    def _checked(self, actions: Any) -> Any:
        space = self.env.action_space
        valid = actions.shape == (self.count, *space.shape) and actions.dtype.kind in "biuf"
        if valid and isinstance(space, Discrete):
            if actions.dtype.kind != "f" and ((actions >= 0) & (actions < space.n)).all():
                return actions.astype(space.dtype)
        elif valid and not isinstance(space, Discrete) and np.isfinite(actions).all():
            return np.clip(actions, space.low, space.high).astype(space.dtype)
        shown = actions[0] if self.count == 1 else actions
        raise InputError(f"The action {shown} is not in {space}, for {self.count} at once.")

    def _started(self, seed: Array, problem: Array | None) -> tuple[_Batch, View]:
        streams = Streams.of(member_key(seed, 0))
        streams = streams if problem is None else streams._replace(problem=problem)
        env = self.env.draw(streams.problem)

        def start(start_noise: Any) -> tuple[instance.Instance, View]:
            first, flag = instance.start(env, start_noise), jnp.bool(False)
            return first, View(env.observe(first.state), 0.0, flag, flag, _mask(env, first))

        draws = noise.draw(env.reset_noise, streams.start, batch=(self.count,))
        instances, view = jax.vmap(start, in_axes=-1, axis_size=self.count)(draws)
        return _Batch(instances, view.terminated, Counter64.of(0), streams), view

    def _stepped(self, batch: _Batch, actions: Array) -> tuple[_Batch, View]:
        env = self.env.draw(batch.streams.problem)

        def step(current: Any, ended: Array, action: Array, draws: Any) -> tuple[Any, View]:
            info = {}
            if (mask := env.mask(current.state)) is not None:
                info["illegal_action"] = ~mask[action]
                other = noise.sample(rules.uniform(len(mask), mask), draws[2])
                action = jnp.where(mask[action], action, other)
            current, step, outcome = instance.step(env, current, action, draws[0])
            current = instance.select(ended, instance.start(env, draws[1]), current)
            info |= jax.tree.map(jnp.float32, dict(outcome.metrics or {}))
            view = View(None, step.reward, step.terminated, step.truncated, info)
            view = jax.tree.map(lambda x: jnp.where(ended, jnp.zeros_like(x), x), view)
            info = view.info | _mask(env, current)
            return current, view._replace(observation=env.observe(current.state), info=info)

        declared = env.step_noise, env.reset_noise, noise.Uniform()
        draws = noise.draw(declared, batch.streams.step, batch.time, (self.count,))
        instances, view = jax.vmap(step, (0, 0, 0, -1))(*batch[:2], actions, draws)
        ended = view.terminated | view.truncated
        return _Batch(instances, ended, batch.time.plus(1), batch.streams), view


def _mask(env: Env, current: instance.Instance) -> dict[str, Array]:
    mask = env.mask(current.state)
    return {} if mask is None else {"action_mask": jnp.int8(mask)}
