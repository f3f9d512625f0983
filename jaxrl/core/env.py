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
from jaxrl.core.spaces import Space

Score = Literal["return", "discounted_return", "episode_length", "training_reward"]


class Outcome(NamedTuple):
    """What one step gives, besides the next state."""

    reward: ArrayLike
    terminated: ArrayLike
    truncated: ArrayLike = False  # for a cut-off of its own: the engine counts the time limit
    metrics: Mapping[str, ArrayLike] | None = None  # scalars, for the curves
    passed: Any = None  # with `takes_turns`: whether the next observation is the other side's
    # For a step that stands for several, as in `ActionRepeat`: how many, and the reward of each.
    duration: Any = None
    rewards: Any = None


class Afterstate(NamedTuple):
    """What an action is sure to do, before chance or an opponent has a say."""

    observation: Array
    reward: Any = 0.0  # the part of the step's reward that is known by now
    terminated: Any = False  # whether the episode is sure to end, with that reward alone


class Env(Fields, abc.ABC):
    """The rules of an environment, as pure functions for one instance.

    The engine batches instances, counts the time limit and resets. A state is any pytree, and is
    fastest as separate scalars.
    """

    time_limit: int | None = field(
        1000, ge=1, le=INT32_MAX, static=False, help="Steps after which an episode is cut off."
    )

    @property
    @abc.abstractmethod
    def observation_space(self) -> Space:
        """Depends on static fields only."""

    @property
    @abc.abstractmethod
    def action_space(self) -> Space:
        """Depends on static fields only."""

    @abc.abstractmethod
    def reset(self, noise: Any) -> Any:
        """The first state of an episode."""

    @abc.abstractmethod
    def step(self, state: Any, action: Array, noise: Any) -> tuple[Any, Outcome]:
        """The next state and the outcome. The state is the true one even if the episode ends."""

    @abc.abstractmethod
    def observe(self, state: Any) -> Array:
        """What the agent sees of a state."""

    # Everything below is optional.

    @property
    def reset_noise(self) -> Any:
        """The draws that `reset` is handed; see `jaxrl.core.noise`."""
        return Key()

    @property
    def step_noise(self) -> Any:
        """The draws that `step` is handed."""
        return Key()

    def mask(self, state: Any) -> Array | None:
        """Which actions are legal, as `bool[actions]`, or None if all always are."""
        return None

    @property
    def mask_like(self) -> jax.ShapeDtypeStruct | None:
        """The shape of its masks, if it has any."""
        return jax.eval_shape(
            lambda: self.mask(self.reset(draw(self.reset_noise, jax.random.key(0))))
        )

    def draw(self, key: Array) -> Self:
        """The problem that one member faces throughout, where that is itself random."""
        return self

    def fixed(self, key: Array) -> Self:
        """The problem that `key` draws, as an environment that draws no other."""
        if not (drawn := self.draw(key)).is_drawn:
            return drawn
        cls = subclass(type(self).__name__, type(self), {}, draw=Env.draw)
        return cls.unchecked(drawn.as_dict())

    @property
    def is_drawn(self) -> bool:
        """Whether `draw` gives each member a problem of its own."""
        return (
            jax.eval_shape(lambda: None if self.draw(jax.random.key(0)) is self else 0) is not None
        )

    def model(self) -> FiniteModel | None:
        """The exact model, as a JAX function of the fields. With one, grading is exact."""
        return None

    @property
    def afterstate_space(self) -> Space | None:
        """That of `afterstate(...).observation`, if there are afterstates."""
        return None

    def afterstate(self, observation: Array, action: Array) -> Afterstate:
        """Where a legal action leads. For an illegal one, anything in the space will do."""
        raise NotImplementedError

    @property
    def takes_turns(self) -> bool:
        """Whether the agent plays both sides of a zero-sum game.

        Observations and rewards are then those of the side that moves, and `Outcome.passed` is set.
        """
        return False

    def for_evaluation(self) -> Self:
        """The form that policies are scored in, such as a fixed opponent in place of self-play."""
        return self

    def picture(self, state: Any) -> Any:
        """`uint8[height, width, 3]` for videos, of a state of NumPy values. It is not traced."""
        return None

    @property
    def binary_rewards(self) -> bool:
        """Whether every reward is 0 or 1."""
        return False

    @property
    def keeps_bounds(self) -> bool:
        """Whether a float observation beyond its bounds is a mistake, or they only give a scale."""
        return True

    @property
    def longer_is_better(self) -> bool | None:
        """Whether long episodes are the aim, or short ones. None if neither."""
        return True if self.default_score == "episode_length" else None

    @property
    def step_limit(self) -> int | None:
        """The time limit in force. None means one endless episode, as with a bandit."""
        return self.time_limit

    @property
    def default_score(self) -> Score:
        """What members are ranked by, unless `evaluation.rank_by` says otherwise."""
        return "training_reward" if self.step_limit is None else "return"

    @property
    def solved_at(self) -> float | None:
        """The default score at which the task counts as solved."""
        return None
