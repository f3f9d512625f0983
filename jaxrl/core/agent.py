"""The contracts of an agent and a policy, and the transitions that an agent learns from."""

import abc
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct, traverse_util
from jax import Array

from jaxrl.backend import Precision
from jaxrl.core.env import Env
from jaxrl.core.errors import InputError
from jaxrl.core.fields import Fields
from jaxrl.core.noise import Key
from jaxrl.core.schedules import Budget
from jaxrl.core.spaces import named_leaves, zeros

Metrics = dict[str, Array]


class Transition(NamedTuple):
    """One step of experience, or a batch of steps with the same leading axes in each field.

    Attributes:
        observation: The observation before the action.
        mask: The legal actions before the action, `bool[actions]`, or None if all are always legal.
        action: The action that was taken.
        reward: The reward of the step, a float32 scalar.
        next_observation: The observation after the action. At the end of an episode this is the
            true final observation, from before the reset.
        next_mask: The legal actions at `next_observation`, or None.
        terminated: Whether the episode ended in a terminal state.
        truncated: Whether the episode was cut off, as by the time limit. It is never true together
            with `terminated`.
        passed: In a two-player game, whether the other player moves next. Otherwise None.
    """

    observation: Any
    mask: Array | None
    action: Array
    reward: Array
    next_observation: Any
    next_mask: Array | None
    terminated: Array
    truncated: Array
    passed: Array | None = None

    @classmethod
    def zeros(cls, env: Env, batch: tuple[int, ...] = ()) -> "Transition":
        """Returns a transition of zeros, from which an agent can allocate its storage.

        Args:
            env: The environment, which determines the shapes and dtypes.
            batch: Leading axes to add to every field.

        Returns:
            A transition whose fields have the shape `[*batch, ...]`.
        """
        observation, action = zeros(env.observation_space, batch), zeros(env.action_space, batch)
        mask = jax.tree.map(lambda x: jnp.zeros((*batch, *x.shape), x.dtype), env.mask_like)
        reward, flag = jnp.zeros(batch, jnp.float32), jnp.zeros(batch, bool)
        passed = flag if env.takes_turns else None
        return cls(observation, mask, action, reward, observation, mask, flag, flag, passed)

    @classmethod
    def of_columns(cls, columns: Mapping[str, Any]) -> "Transition":
        """Returns the transitions of a dataset. This reverses `columns`."""
        nested = traverse_util.unflatten_dict(dict(columns), sep=".")
        return cls(**dict.fromkeys(cls._fields) | nested)

    def columns(self) -> dict[str, Any]:
        """Returns the arrays by name, such as `reward` or `observation.stock`, as in a dataset."""
        return {name: x for name, x in named_leaves(self._asdict()).items() if x is not None}

    @property
    def ended(self) -> Array:
        """Whether the episode terminated or was truncated at this step."""
        return self.terminated | self.truncated

    @property
    def discount(self) -> Array:
        """The factor that multiplies gamma when bootstrapping from the next state.

        It is 0 at a termination, -1 where the next state's value belongs to the other player, and
        otherwise 1, including at a time limit.
        """
        sign = 1.0 if self.passed is None else jnp.where(self.passed, -1.0, 1.0)
        return jnp.where(self.terminated, 0.0, sign)


class Policy(struct.PyTreeNode):
    """The part of a trained agent that is evaluated, stored and exported.

    A policy is a small pytree that acts greedily. Its fields are arrays, except for those declared
    with `flax.struct.field(pytree_node=False)`. A subclass implements `__call__`, and these methods
    where it can:

    `probabilities(observation, mask)` returns the `[actions]` probabilities with which it takes
    each action. Exact evaluation on a finite model requires it.

    `q_values(observation)` returns `[actions]` values, and `state_values(observation)` returns a
    scalar. Both are in the environment's reward units.
    """

    def __call__(self, observation: Any, mask: Array | None, key: Array) -> Array:
        """Selects the action for one observation.

        Args:
            observation: One observation, without a batch axis.
            mask: The legal actions, `bool[actions]`, or None if all are legal.
            key: A JAX random key, for breaking ties or sampling.

        Returns:
            A legal action, with the shape and dtype of the action space.
        """
        raise NotImplementedError


class Agent(Fields, abc.ABC):
    """A learning algorithm, written as pure functions for one member of a population.

    A subclass declares its hyperparameters with `jaxrl.field`, and implements `init`, `act`,
    `learn` and `policy`. The other methods are optional.

    The agent's *state*, such as its parameters and replay buffer, is shared by all of the member's
    environment instances. Its *memory*, such as an eligibility trace, belongs to one instance, and
    the engine resets it before the first action of each episode.
    """

    @abc.abstractmethod
    def init(self, key: Array, env: Env, budget: Budget) -> Any:
        """Creates the agent's state before training.

        Args:
            key: A JAX random key.
            env: The environment, for its spaces.
            budget: The number of steps that the member will train for, and its number of instances.

        Returns:
            The state, which may be any pytree of arrays.
        """

    @abc.abstractmethod
    def act(
        self, state: Any, memory: Any, observation: Any, mask: Array | None, noise: Any
    ) -> tuple[Any, Array]:
        """Selects an action, with exploration, for one environment instance.

        Args:
            state: The agent's state.
            memory: This instance's memory.
            observation: One observation, without a batch axis.
            mask: The legal actions, `bool[actions]`, or None if all are legal.
            noise: The random values that `act_noise` declares; by default a JAX key.

        Returns:
            The instance's new memory and a legal action.
        """

    @abc.abstractmethod
    def learn(
        self, state: Any, memory: Any, transitions: Transition, noise: Any
    ) -> tuple[Any, Any, Metrics]:
        """Updates the agent's state from the latest rollout.

        Args:
            state: The agent's state.
            memory: The memory of all instances, with the leading axis `[num_envs]`.
            transitions: The rollout, with the leading axes `[rollout_length, num_envs]`.
            noise: The random values that `learn_noise` declares; by default a JAX key.

        Returns:
            The new state, the new memory, and a dictionary of scalar metrics for the learning
                curves. A metric that is NaN counts as not measured.
        """

    @abc.abstractmethod
    def policy(self, state: Any) -> Policy:
        """Extracts the greedy policy, which is what is evaluated and stored.

        A member counts as diverged once its policy holds a number that is not finite.

        Args:
            state: The agent's state.

        Returns:
            The policy.
        """

    # Everything below is optional.

    @property
    def rollout_length(self) -> int:
        """The number of steps that each instance takes between two calls of `learn`."""
        return 1

    @property
    def default_num_envs(self) -> int:
        """The number of environment instances to use when `num_envs` is not set."""
        return 1

    @property
    def matmul_precision(self) -> Precision:
        """The precision of matrix products during training on an accelerator."""
        return "float32"

    @property
    def reads_observations(self) -> bool:
        """Whether the agent uses observations. If not, training does not check their bounds."""
        return True

    def initial_memory(self, state: Any) -> Any:
        """Creates one instance's memory at the start of an episode.

        Args:
            state: The agent's state.

        Returns:
            A pytree of arrays, which is empty by default.
        """
        return ()

    def act_noise(self, env: Env) -> Any:
        """Declares the random values that `act` receives.

        Args:
            env: The environment.

        Returns:
            A pytree of `jaxrl.noise` declarations. The default is one JAX key.
        """
        return Key()

    def learn_noise(self, env: Env, num_envs: int) -> Any:
        """Declares the random values that `learn` receives.

        Args:
            env: The environment.
            num_envs: The number of environment instances.

        Returns:
            A pytree of `jaxrl.noise` declarations. The default is one JAX key.
        """
        return Key()

    def check_env(self, env: Env) -> None:
        """Checks, before anything is compiled, that the agent supports an environment.

        Args:
            env: The environment.

        Raises:
            InputError: If the agent cannot work in `env`.
        """

    def check_budget(self, budget: Budget) -> None:
        """Checks, before anything is compiled, that the agent can learn within a budget.

        Args:
            budget: The number of steps and of instances.

        Raises:
            InputError: If the agent cannot learn within `budget`.
        """

    def fit(self, state: Any, data: Transition, noise: Any) -> tuple[Any, Metrics]:
        """Runs one iteration of learning from a fixed dataset, for `jaxrl.fit`.

        Args:
            state: The agent's state.
            data: The whole dataset, with the leading axis `[samples]`.
            noise: The random values that `learn_noise` declares.

        Returns:
            The new state and a dictionary of scalar metrics.
        """
        raise NotImplementedError

    def check_data(self, env: Env, data: Transition) -> None:
        """Checks that the agent can learn from a fixed dataset.

        Args:
            env: The environment that the data come from.
            data: The dataset, with the leading axis `[samples]`.

        Raises:
            InputError: If it cannot; by default, if the agent does not implement `fit`.
        """
        if type(self).fit is Agent.fit:
            raise InputError(f"{type(self).__name__} cannot learn from fixed data. NFQ and TD can.")
