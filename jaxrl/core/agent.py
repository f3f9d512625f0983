"""The contract of an agent, and of what passes between it and the engine."""

import abc
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxrl.backend import Precision
from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.core.fields import Fields
from jaxrl.core.noise import Key
from jaxrl.core.schedules import Budget
from jaxrl.core.spaces import zeros

Metrics = dict[str, Array]


class Transition(NamedTuple):
    """One step. `next_observation` and `next_mask` are the true ones, from before any reset."""

    observation: Array
    mask: Array | None
    action: Array
    reward: Array
    next_observation: Array
    next_mask: Array | None
    terminated: Array
    truncated: Array  # never together with `terminated`
    passed: Array | None = None  # whether the other side moves next, where two take turns

    @classmethod
    def zeros(cls, env: Env, batch: tuple[int, ...] = ()) -> "Transition":
        """Zeros in the shapes of `env`'s transitions, for agents to size their storage by."""
        observation, action = zeros(env.observation_space, batch), zeros(env.action_space, batch)
        mask = jax.tree.map(lambda x: jnp.zeros((*batch, *x.shape), x.dtype), env.mask_like)
        reward, flag = jnp.zeros(batch, jnp.float32), jnp.zeros(batch, bool)
        passed = flag if env.takes_turns else None
        return cls(observation, mask, action, reward, observation, mask, flag, flag, passed)

    @property
    def ended(self) -> Array:
        """Whether the following transition belongs to another episode."""
        return self.terminated | self.truncated

    @property
    def discount(self) -> Array:
        """The weight of the next value, before gamma.

        It is 0 at a termination, 1 at a time limit, and -1 where that value is the other side's.
        """
        sign = 1.0 if self.passed is None else jnp.where(self.passed, -1.0, 1.0)
        return jnp.where(self.terminated, 0.0, sign)


class Policy(struct.PyTreeNode):
    """What is evaluated and kept of a trained agent: small, greedy, and a pytree.

    Where it can, a policy also has `probabilities(observation, mask)`, which exact grading needs,
    and `q_values(observation)` or `state_values(observation)` in the environment's reward units.
    """

    def __call__(self, observation: Array, mask: Array | None, key: Array) -> Array:
        """The action for one observation."""
        raise NotImplementedError


class Agent(Fields, abc.ABC):
    """A learning algorithm, as pure functions for one member.

    Its *state* is shared by the member's instances. Its *memory* belongs to one instance, and the
    engine renews it before the first action of each episode.
    """

    @abc.abstractmethod
    def init(self, key: Array, env: Env, budget: Budget) -> Any:
        """The untrained state."""

    @abc.abstractmethod
    def act(
        self, state: Any, memory: Any, observation: Array, mask: Array | None, noise: Any
    ) -> tuple[Any, Array]:
        """The next memory and an exploring action, for one instance."""

    @abc.abstractmethod
    def learn(
        self, state: Any, memory: Any, transitions: Transition, noise: Any
    ) -> tuple[Any, Any, Metrics]:
        """Learns from transitions `[rollout_length, num_envs]`; memory is `[num_envs]`.

        Metrics are scalars for the curves. One that is NaN counts as not measured.
        """

    @abc.abstractmethod
    def policy(self, state: Any) -> Policy:
        """The greedy policy. A member has diverged once this holds a number that is not finite."""

    # Everything below is optional.

    @property
    def rollout_length(self) -> int:
        """The steps that each instance takes between two calls of `learn`."""
        return 1

    @property
    def default_num_envs(self) -> int:
        """The number of instances that suits this agent."""
        return 1

    @property
    def matmul_precision(self) -> Precision:
        """How exactly an accelerator multiplies matrices in training."""
        return "float32"

    @property
    def reads_observations(self) -> bool:
        """If not, training does not check them against their space."""
        return True

    def initial_memory(self, state: Any) -> Any:
        """One instance's memory at the start of an episode."""
        return ()

    def act_noise(self, env: Env) -> Any:
        """The draws that `act` is handed; see `jaxrl.core.noise`."""
        return Key()

    def learn_noise(self, env: Env, num_envs: int) -> Any:
        """The draws that `learn` is handed."""
        return Key()

    def check_env(self, env: Env) -> None:
        """Raises `InputError` if this agent cannot work in `env`."""

    def check_budget(self, budget: Budget) -> None:
        """Raises `InputError` if this agent cannot learn within `budget`."""

    def fit(self, state: Any, data: Transition, noise: Any) -> tuple[Any, Metrics]:
        """One iteration of learning from fixed `[samples]` transitions, for `jaxrl.fit`."""
        raise NotImplementedError

    def check_data(self, env: Env, data: Transition) -> None:
        """Raises `InputError` if this agent cannot learn from these fixed data."""
        if type(self).fit is Agent.fit:
            raise InputError(f"{type(self).__name__} cannot learn from fixed data. NFQ and TD can.")
