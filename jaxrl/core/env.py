"""The contract of an environment."""

import abc
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

import jax
from jax import Array
from jax.typing import ArrayLike

from jaxrl.core.fields import INT32_MAX, Fields, field, subclass
from jaxrl.core.model import FiniteModel
from jaxrl.core.noise import Key, draw
from jaxrl.core.spaces import ArraySpace, Space

Score = Literal["return", "discounted_return", "episode_length", "training_reward"]


class Outcome(NamedTuple):
    """What a step of an environment returns besides the next state.

    Attributes:
        reward: The reward, a scalar.
        terminated: Whether the episode ends in a terminal state.
        truncated: Whether the environment cuts the episode off for a reason of its own. The engine
            enforces the time limit itself.
        metrics: Named scalars for the learning curves. A curve shows their mean, or their running
            total if the name begins with `cumulative_`.
        passed: If the environment `takes_turns`, whether the next observation belongs to the other
            player. Otherwise None.
        duration: If the step stands for several steps, as in `ActionRepeat`, their number.
        rewards: If the step stands for several steps, the reward of each.
    """

    reward: ArrayLike
    terminated: ArrayLike
    truncated: ArrayLike = False
    metrics: Mapping[str, ArrayLike] | None = None
    passed: Any = None
    duration: Any = None
    rewards: Any = None


class Afterstate(NamedTuple):
    """The deterministic effect of an action, before any random event or opponent's reply.

    Attributes:
        observation: The position after the action, in the environment's `afterstate_space`.
        reward: The part of the step's reward that is already known.
        terminated: Whether the episode is certain to end, with that reward alone.
    """

    observation: Any
    reward: Any = 0.0
    terminated: Any = False


class Env(Fields, abc.ABC):
    """The dynamics of an environment, written as pure functions for one instance.

    A subclass declares its parameters with `jaxrl.field`, and defines `observation_space`,
    `action_space`, `reset`, `step` and `observe`. The rest is optional. A property whose value is
    constant can be overridden by a plain class attribute.

    The engine batches the instances, enforces the time limit and resets episodes. A state may be
    any pytree of arrays, and is fastest as separate scalars.
    """

    time_limit: int | None = field(
        1000, ge=1, le=INT32_MAX, static=False, help="Steps after which an episode is truncated."
    )

    @property
    @abc.abstractmethod
    def observation_space(self) -> Space:
        """The space of observations. It may depend on static fields only."""

    @property
    @abc.abstractmethod
    def action_space(self) -> ArraySpace:
        """The space of actions. It may depend on static fields only."""

    @abc.abstractmethod
    def reset(self, noise: Any) -> Any:
        """Starts an episode.

        Args:
            noise: The random values that `reset_noise` declares; by default a JAX key.

        Returns:
            The first state.
        """

    @abc.abstractmethod
    def step(self, state: Any, action: Array, noise: Any) -> tuple[Any, Outcome]:
        """Advances one instance by one step.

        Args:
            state: The current state.
            action: One action from `action_space`.
            noise: The random values that `step_noise` declares; by default a JAX key.

        Returns:
            The next state, with the same shapes and dtypes as `state`, and the outcome. If the
                episode ends, the state is its true final state, because the engine does the reset.
        """

    @abc.abstractmethod
    def observe(self, state: Any) -> Any:
        """Computes what the agent observes in a state.

        Args:
            state: The state of one instance.

        Returns:
            An observation in `observation_space`: an array, or for a `Dict` a dictionary of them.
        """

    # Everything below is optional.

    @property
    def reset_noise(self) -> Any:
        """The random values that `reset` receives, as a pytree of `jaxrl.noise` declarations."""
        return Key()

    @property
    def step_noise(self) -> Any:
        """The random values that `step` receives, as a pytree of `jaxrl.noise` declarations."""
        return Key()

    def mask(self, state: Any) -> Array | None:
        """Computes which actions are legal in a state.

        Args:
            state: The state of one instance.

        Returns:
            A `bool[actions]` array, or None if every action is always legal.
        """
        return None

    @property
    def mask_like(self) -> jax.ShapeDtypeStruct | None:
        """The shape and dtype of the action masks, or None if the environment has none."""
        key = jax.eval_shape(jax.random.key, 0)
        return jax.eval_shape(lambda x: self.mask(self.reset(draw(self.reset_noise, x))), key)

    def draw(self, key: Array) -> Self:
        """Samples the problem that one member faces throughout its training.

        Override this if the problem itself is random, like the means of a bandit's arms.

        Args:
            key: A JAX random key.

        Returns:
            A copy with the sampled fields, or by default the environment itself.
        """
        return self

    def fixed(self, key: Array) -> Self:
        """Samples one problem and fixes it, so that every member faces the same one.

        Args:
            key: The JAX random key to pass to `draw`.

        Returns:
            The sampled problem, as an environment whose `draw` changes nothing.
        """
        if not (drawn := self.draw(key)).is_drawn:
            return drawn
        cls = subclass(type(self).__name__, type(self), {}, draw=Env.draw)
        return cls.unchecked(drawn.as_dict())

    @property
    def is_drawn(self) -> bool:
        """Whether `draw` gives each member a problem of its own."""
        return bool(jax.eval_shape(lambda: [] if self.draw(jax.random.key(0)) is self else [0]))

    def model(self) -> FiniteModel | None:
        """Builds the exact finite model, as a JAX function of the fields.

        An environment with a model can be solved, and its policies are evaluated exactly.

        Returns:
            The model, or None if the environment has none.
        """
        return None

    @property
    def afterstate_space(self) -> Space | None:
        """The space of `afterstate(...).observation`, or None if there are no afterstates."""
        return None

    def afterstate(self, observation: Any, action: Array) -> Afterstate:
        """Computes the deterministic effect of an action.

        Args:
            observation: One observation.
            action: One action. If it is illegal, the result may be anything in `afterstate_space`.

        Returns:
            The afterstate.
        """
        raise NotImplementedError

    @property
    def takes_turns(self) -> bool:
        """Whether the agent plays both sides of a two-player zero-sum game.

        Observations and rewards are then those of the player who moves, and `step` must set
        `Outcome.passed`.
        """
        return False

    def for_evaluation(self) -> Self:
        """Returns the variant in which policies are evaluated.

        Returns:
            By default the environment itself. A game replaces self-play with a fixed opponent.
        """
        return self

    def picture(self, state: Any) -> Any:
        """Renders a state for videos. This method is not traced, so it may use any library.

        Args:
            state: The state of one instance, as NumPy values.

        Returns:
            A `uint8[height, width, 3]` image, or None for the default rendering.
        """
        return None

    @property
    def binary_rewards(self) -> bool:
        """Whether every reward is 0 or 1."""
        return False

    @property
    def keeps_bounds(self) -> bool:
        """Whether a float observation outside its bounds is an error. If not, they only scale."""
        return True

    @property
    def longer_is_better(self) -> bool | None:
        """Whether the aim is long episodes (True), short episodes (False) or neither (None)."""
        return True if self.default_score == "episode_length" else None

    @property
    def step_limit(self) -> int | None:
        """The effective time limit. None means one endless episode, as in a bandit."""
        return self.time_limit

    @property
    def default_score(self) -> Score:
        """The score that members are ranked by, unless `evaluation.rank_by` is set."""
        return "training_reward" if self.step_limit is None else "return"

    @property
    def solved_at(self) -> float | None:
        """The value of the default score at which the task counts as solved, if there is one."""
        return None
