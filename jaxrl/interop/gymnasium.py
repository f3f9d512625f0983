"""Gymnasium adapters for jaxrl's environments.

Importing this module registers the built-in environments, under IDs such as `jaxrl/CartPole-v0`.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxrl import envs
from jaxrl.core import ArraySpace, Dict, Discrete, Env, InputError, Space
from jaxrl.core.extras import require
from jaxrl.core.spaces import map_leaves
from jaxrl.envs.render.pictures import FRAMES_PER_SECOND, picture
from jaxrl.interop.stepper import Stepper, StepResult

if TYPE_CHECKING:
    import gymnasium
else:
    gymnasium = require("gymnasium")

_METADATA = {"render_modes": ["rgb_array"], "render_fps": FRAMES_PER_SECOND}


class GymnasiumEnv(gymnasium.Env[Any, Any]):
    """A jaxrl environment as a `gymnasium.Env`.

    Where the environment has masks, `info["action_mask"]` holds the legal actions. An illegal
    action is replaced by a random legal one, and sets `info["illegal_action"]`.

    Args:
        env: An environment, or the name of a built-in one.
        render_mode: `"rgb_array"` for `render` to return pictures, or None.
        **fields: New values for fields of the environment.

    Raises:
        InputError: If an argument is not valid.
    """

    metadata = _METADATA

    def __init__(self, env: Env | str, render_mode: str | None = None, **fields: Any) -> None:
        self._stepper = Stepper(env := _make_env(env, fields, render_mode), 1)
        self.observation_space = to_gymnasium(env.observation_space)
        self.action_space = to_gymnasium(env.action_space)
        self.render_mode, self._running = render_mode, False

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Starts an episode.

        Args:
            seed: Seeds this episode and the later ones, and draws a new problem if the environment
                draws one.
            options: Must be empty.

        Returns:
            observation: The first observation.
            info: The `action_mask`, if the environment has masks.
        """
        super().reset(seed=seed)
        result = self._unbatched(_reset(self._stepper, self.np_random, seed, options))
        return result.observation, result.info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Takes one step.

        Args:
            action: An action in `action_space`. A continuous one is clipped to its bounds.

        Returns:
            observation: The next observation.
            reward: The reward of the step.
            terminated: Whether the episode has reached a terminal state.
            truncated: Whether the episode has been cut off, as by the time limit.
            info: The environment's metrics, and its mask if it has one.

        Raises:
            InputError: If the action is not in the space.
            gymnasium.error.ResetNeeded: If no episode is running.
        """
        if not self._running:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset.")
        return self._unbatched(self._stepper.step([action]))

    def render(self) -> Any:
        """Returns a `uint8[height, width, 3]` picture, or None without a `render_mode`."""
        return picture(*self._stepper.scenes()[0]) if self.render_mode else None

    def _unbatched(self, result: StepResult) -> StepResult:
        observations, (reward,), (terminated,), (truncated,), info = result
        observation = map_leaves(_first, self._stepper.observation_space, observations)
        self._running = not (terminated or truncated)
        info = {name: x[0] for name, x in info.items()}
        return StepResult(observation, float(reward), bool(terminated), bool(truncated), info)


class GymnasiumVectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any]):
    """Instances of a jaxrl environment as a `gymnasium.vector.VectorEnv`.

    All instances step in one compiled call. One whose episode has ended resets at its next step.

    Args:
        env: An environment, or the name of a built-in one.
        num_envs: The number of instances.
        render_mode: `"rgb_array"` for `render` to return pictures, or None.
        **fields: New values for fields of the environment. `max_episode_steps` sets `time_limit`.

    Raises:
        InputError: If an argument is not valid.
    """

    metadata = _METADATA | {"autoreset_mode": gymnasium.vector.AutoresetMode.NEXT_STEP}

    def __init__(
        self, env: Env | str, num_envs: int = 1, render_mode: str | None = None, **fields: Any
    ) -> None:
        if "max_episode_steps" in fields:  # `make_vec` passes it on, and adds no wrapper for it
            fields["time_limit"] = fields.pop("max_episode_steps")
        if num_envs < 1:
            raise InputError(f"num_envs should be 1 or more, not {num_envs}.")
        self._stepper = Stepper(env := _make_env(env, fields, render_mode), num_envs)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.single_observation_space = to_gymnasium(env.observation_space)
        self.single_action_space = to_gymnasium(env.action_space)
        batched = gymnasium.vector.utils.batch_space
        self.observation_space = batched(self.single_observation_space, num_envs)
        self.action_space = batched(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Starts an episode in every instance.

        Args:
            seed: Seeds these episodes and the later ones, and draws a new problem if the
                environment draws one.
            options: Must be empty.

        Returns:
            observations: The first observations, as `[num_envs, ...]`.
            info: The `action_mask` as `[num_envs, actions]`, if the environment has masks.
        """
        super().reset(seed=seed)
        result = self._with_info_masks(_reset(self._stepper, self.np_random, seed, options))
        return result.observation, result.info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Takes one step in every instance.

        Args:
            actions: An action for each instance, as `[num_envs, ...]`.

        Returns:
            observations: The next observations, as `[num_envs, ...]`.
            rewards: The rewards, as `[num_envs]`.
            terminated: Whether each episode has reached a terminal state, as `[num_envs]`.
            truncated: Whether each episode has been cut off, as `[num_envs]`.
            info: The environment's metrics, and its masks if it has any.

        Raises:
            InputError: If an action is not in the space.
            gymnasium.error.ResetNeeded: If `reset` has not been called.
        """
        if not self._stepper.started:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset.")
        return self._with_info_masks(self._stepper.step(actions))

    def render(self) -> Any:
        """Returns a picture of each instance, or None without a `render_mode`."""
        return tuple(picture(*x) for x in self._stepper.scenes()) if self.render_mode else None

    def _with_info_masks(self, result: StepResult) -> StepResult:
        present = {f"_{name}": np.ones(self.num_envs, bool) for name in result.info}
        observation = map_leaves(_typed, self._stepper.observation_space, result.observation)
        return result._replace(observation=observation, info=result.info | present)


def to_gymnasium(space: Space) -> Any:
    """Returns the Gymnasium space that equals a jaxrl space."""
    if isinstance(space, Dict):
        return gymnasium.spaces.Dict({name: to_gymnasium(x) for name, x in space.items()})
    if isinstance(space, Discrete):
        return gymnasium.spaces.Discrete(space.n)
    dtype: Any = space.dtype
    return gymnasium.spaces.Box(space.low.copy(), space.high.copy(), space.shape, dtype)


def _typed(space: ArraySpace, values: Any) -> Any:
    return values.astype(np.int64 if isinstance(space, Discrete) else space.dtype, copy=False)


def _first(space: ArraySpace, values: Any) -> Any:
    return int(values[0]) if isinstance(space, Discrete) else _typed(space, values)[0, ...]


def _make_env(env: Env | str, fields: dict[str, Any], render_mode: str | None) -> Env:
    if render_mode not in (None, "rgb_array"):
        raise InputError(f"render_mode should be 'rgb_array' or None, not {render_mode!r}.")
    if isinstance(env, Env):
        return env.replace(**fields)
    if env not in envs.REGISTRY:
        raise InputError(f"{env!r} is neither an environment nor the name of a built-in one.")
    return envs.REGISTRY[env](**fields)


def _reset(stepper: Stepper, generator: Any, seed: int | None, options: Any) -> StepResult:
    if options:
        raise InputError(f"reset takes no options, and was given {list(options)}.")
    return stepper.reset(generator.integers(2**32), redraw=seed is not None)


for _name, _class in envs.REGISTRY.items():
    gymnasium.register(
        f"jaxrl/{_class.__name__}-v0",
        entry_point=f"{__name__}:GymnasiumEnv",
        vector_entry_point=f"{__name__}:GymnasiumVectorEnv",
        kwargs={"env": _name},
    )
