"""Instances that a Python program steps, one call at a time, with NumPy arrays."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl import rules
from jaxrl.core import Discrete, Env, InputError, noise
from jaxrl.core.counter import Counter64
from jaxrl.engine import Streams, check_shapes, member_key
from jaxrl.engine.member import instance


class StepResult(NamedTuple):
    """What a reset or a step returns, in Gymnasium's order and with a leading `[count]` axis."""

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
    """Steps `count` instances of an environment together.

    An instance whose episode has ended ignores its next action, and starts another episode. A game
    takes the form that it is evaluated in, against its fixed opponent.
    """

    def __init__(self, env: Env, count: int) -> None:
        check_shapes(env)
        self.env, self.count = env.for_evaluation(), count
        self.observation_space = self.env.observation_space  # A property may build it anew.
        self._batch: Any = None
        self._start, self._step = jax.jit(self._started), jax.jit(self._stepped)

    @property
    def started(self) -> bool:
        """Whether `reset` has been called."""
        return self._batch is not None

    def reset(self, seed: int, redraw: bool) -> StepResult:
        """Starts all episodes. A drawn problem stays as it was, unless `redraw` is set."""
        problem = None if redraw or not self.started else self._batch.streams.problem
        self._batch, result = self._start(np.uint32(seed), problem)
        return jax.tree.map(np.array, result)

    def step(self, actions: Any) -> StepResult:
        """Takes `[count]` actions. An illegal one is replaced by a random legal one."""
        self._batch, result = self._step(self._batch, self._checked(np.asarray(actions)))
        return jax.tree.map(np.array, result)

    def scenes(self) -> list[tuple[Env, Any]]:
        """Returns each instance's environment and state, for rendering."""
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

    def _started(self, seed: Array, problem: Array | None) -> tuple[_Batch, StepResult]:
        streams = Streams.of(member_key(seed, 0))
        streams = streams if problem is None else streams._replace(problem=problem)
        env, flags = self.env.draw(streams.problem), jnp.zeros(self.count, bool)
        instances = instance.start_batch(env, streams.start, self.count)
        result = StepResult(None, jnp.zeros(self.count), flags, flags, {})
        return _Batch(instances, flags, Counter64.of(0), streams), _observe(env, instances, result)

    def _stepped(self, batch: _Batch, actions: Array) -> tuple[_Batch, StepResult]:
        env = self.env.draw(batch.streams.problem)

        def step(current: Any, ended: Array, action: Array, draws: Any) -> tuple[Any, StepResult]:
            info = {}
            if (mask := env.mask(current.state)) is not None:
                info["illegal_action"] = ~mask[action]
                other = noise.sample(rules.uniform(len(mask), mask), draws[2])
                action = jnp.where(mask[action], action, other)
            current, step, outcome = instance.step(env, current, action, draws[0])
            info |= jax.tree.map(jnp.float32, dict(outcome.metrics or {}))
            result = StepResult(None, step.reward, step.terminated, step.truncated, info)
            result = jax.tree.map(lambda x: jnp.where(ended, jnp.zeros_like(x), x), result)
            return instance.reset_if(ended, env, current, draws[1]), result

        declared = env.step_noise, env.reset_noise, noise.Uniform()
        draws = noise.draw(declared, batch.streams.step, batch.time, (self.count,))
        instances, result = jax.vmap(step, (0, 0, 0, -1))(*batch[:2], actions, draws)
        ended = result.terminated | result.truncated
        batch = _Batch(instances, ended, batch.time.plus(1), batch.streams)
        return batch, _observe(env, instances, result)


def _observe(env: Env, instances: instance.Instance, result: StepResult) -> StepResult:
    """Adds the observations and the masks of `[count]` instances to a result."""
    observation, mask = jax.vmap(lambda x: (env.observe(x.state), env.mask(x.state)))(instances)
    masks = {} if mask is None else {"action_mask": jnp.int8(mask)}
    return result._replace(observation=observation, info=result.info | masks)
