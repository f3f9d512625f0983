"""Collecting the transitions of a given policy, as a data set for `fit`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxrl.agents import Random
from jaxrl.core import Budget, Env, Fields, InputError, Transition, field
from jaxrl.core.noise import Key, Uniform
from jaxrl.core.spaces import outside
from jaxrl.core.tracing import ContractError, explain_errors
from jaxrl.engine.member.streams import member_key
from jaxrl.engine.plan import MAX_ROLLOUT_STEPS
from jaxrl.engine.single_member import train_member

Actor = Callable[[Any, Array | None, Array], Array]


class _Arguments(Fields):
    steps: int = field(ge=1, le=MAX_ROLLOUT_STEPS)
    num_envs: int = field(ge=1, le=MAX_ROLLOUT_STEPS)
    epsilon: float = field(ge=0, le=1)
    seed: int = field(ge=0, le=2**32 - 1)


class _Recorder(Random):
    """An agent whose state is the random policy and the transitions of its only rollout."""

    actor: Any = None
    epsilon: float = 0.0
    rollout_length: int = 1

    def act_noise(self, env: Env) -> Any:
        return super().act_noise(env), Uniform(), Key()

    def init(self, key: Array, env: Env, budget: Budget) -> Any:
        blank = Transition.zeros(env, (self.rollout_length, budget.num_envs))
        return super().init(key, env, budget), blank

    def act(self, state: Any, memory: Any, observation: Any, mask: Any, noise: Any) -> Any:
        action = state[0].choose(mask, noise[0])
        if self.actor is not None:
            own = jnp.asarray(self.actor(observation, mask, noise[2]), action.dtype)
            action = jnp.where(noise[1] < self.epsilon, action, own)
        return memory, action

    def learn(self, state: Any, memory: Any, transitions: Transition, noise: Any) -> Any:
        return (state[0], transitions), memory, {}

    def policy(self, state: Any) -> Any:
        return state[0]


def collect(
    env: Env,
    policy: Actor | None = None,
    *,
    steps: int,
    epsilon: float = 0.0,
    num_envs: int = 1,
    seed: int = 0,
) -> dict[str, NDArray[Any]]:
    """Runs a policy in an environment, and returns its transitions for `fit` or `numpy.savez`.

    Args:
        env: The environment.
        policy: A trained policy, or any JAX function of an observation, its mask and a key that
            returns an action. By default every action is random.
        steps: The number of transitions.
        epsilon: The probability of a random action in place of the policy's.
        num_envs: The number of instances that share the steps. In the result, the steps of one
            instance follow those of the one before it, each in order.
        seed: The number that all randomness derives from.

    Returns:
        The fields of `Transition` by name, each as a NumPy array `[steps, ...]`. A dictionary
            has an array for each entry, under names such as `observation.stock`.

    Raises:
        InputError: If an argument is not valid, or the policy takes an illegal action.

    Examples:
        >>> import jaxrl
        >>> data = jaxrl.collect(jaxrl.envs.CartPole(), steps=100)
        >>> data["observation"].shape
        (100, 4)
    """
    _Arguments(steps=steps, num_envs=num_envs, epsilon=epsilon, seed=seed)
    if not isinstance(env, Env) or not (policy is None or callable(policy)):
        raise InputError("collect takes an environment and a policy(observation, mask, key).")
    if policy is not None:
        _check_policy(env, policy)
    length = -(-steps // num_envs)
    recorder = _Recorder(actor=policy, epsilon=epsilon, rollout_length=length)

    @jax.jit
    def record(key: Array) -> Transition:
        member, _ = train_member(env, recorder, key, steps=steps, num_envs=num_envs)
        return member.agent_state[1]

    recorded = jax.device_get(record(member_key(seed, 0)))
    data = {
        name: x.swapaxes(0, 1).reshape(length * num_envs, *x.shape[2:])[:steps]
        for name, x in recorded.columns().items()
    }
    if policy is not None:
        _check_actions(env, data)
    return data


def _check_actions(env: Env, data: dict[str, Any]) -> None:
    actions = data["action"]
    wrong = outside(env.action_space, actions)
    if "mask" in data and not wrong.any():
        wrong = ~data["mask"][np.arange(len(actions)), actions]
    for action in actions[wrong]:
        raise InputError(f"The policy took the action {action}, which is illegal or out of range.")


def _check_policy(env: Env, policy: Actor) -> None:
    def act(step: Transition, key: Array) -> None:
        action, wanted = jnp.asarray(policy(step.observation, step.mask, key)), step.action
        if action.shape != wanted.shape or not np.can_cast(action.dtype, wanted.dtype, "same_kind"):
            raise ContractError(
                f"gives {action.dtype}{list(action.shape)}, for {env.action_space}."
            )

    with explain_errors("The policy, called with (observation, mask, key),"):
        jax.eval_shape(act, *jax.eval_shape(lambda: (Transition.zeros(env), jax.random.key(0))))
