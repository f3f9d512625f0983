"""Our environments as Gymnasium's. Importing this registers them, as in `jaxrl/CartPole-v0`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxrl import envs
from jaxrl.core import Discrete, Env, InputError, Space
from jaxrl.core.extras import require
from jaxrl.envs.render.pictures import FRAMES_PER_SECOND, picture
from jaxrl.interop.stepper import Stepper, View

if TYPE_CHECKING:
    import gymnasium
else:
    gymnasium = require("gymnasium")

_METADATA = {"render_modes": ["rgb_array"], "render_fps": FRAMES_PER_SECOND}


class GymnasiumEnv(gymnasium.Env[Any, Any]):
    """`env` is an environment, or the name of a built-in one. `fields` change it."""

    metadata = _METADATA

    def __init__(self, env: Env | str, render_mode: str | None = None, **fields: Any) -> None:
        self._stepper = Stepper(env := _made(env, fields, render_mode), 1)
        self.observation_space = to_gymnasium(env.observation_space)
        self.action_space = to_gymnasium(env.action_space)
        self.render_mode, self._playing = render_mode, False

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        view = self._only(_reset(self._stepper, self.np_random, seed, options))
        return view.observation, view.info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._playing:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset.")
        return self._only(self._stepper.step([action]))

    def render(self) -> Any:
        return picture(*self._stepper.scenes()[0]) if self.render_mode else None

    def _only(self, view: View) -> View:
        *arrays, info = view
        observation, reward, terminated, truncated = (x[0, ...] for x in arrays)
        self._playing = not (terminated or truncated)
        if isinstance(self._stepper.env.observation_space, Discrete):
            observation = int(observation)
        info = {name: x[0] for name, x in info.items()}
        return View(observation, float(reward), bool(terminated), bool(truncated), info)


class GymnasiumVectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any]):
    """All instances step in one compiled call. One that has ended resets at its next step."""

    metadata = _METADATA | {"autoreset_mode": gymnasium.vector.AutoresetMode.NEXT_STEP}

    def __init__(
        self, env: Env | str, num_envs: int = 1, render_mode: str | None = None, **fields: Any
    ) -> None:
        if "max_episode_steps" in fields:  # `make_vec` passes it on, and adds no wrapper for it
            fields["time_limit"] = fields.pop("max_episode_steps")
        if num_envs < 1:
            raise InputError(f"num_envs should be 1 or more, not {num_envs}.")
        self._stepper = Stepper(env := _made(env, fields, render_mode), num_envs)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.single_observation_space = to_gymnasium(env.observation_space)
        self.single_action_space = to_gymnasium(env.action_space)
        batched = gymnasium.vector.utils.batch_space
        self.observation_space = batched(self.single_observation_space, num_envs)
        self.action_space = batched(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        view = self._typed(_reset(self._stepper, self.np_random, seed, options))
        return view.observation, view.info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if not self._stepper.started:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset.")
        return self._typed(self._stepper.step(actions))

    def render(self) -> Any:
        return tuple(picture(*x) for x in self._stepper.scenes()) if self.render_mode else None

    def _typed(self, view: View) -> View:
        present = {f"_{name}": np.ones(self.num_envs, bool) for name in view.info}
        observation = view.observation.astype(self.observation_space.dtype, copy=False)
        return view._replace(observation=observation, info=view.info | present)


def to_gymnasium(space: Space) -> Any:
    if isinstance(space, Discrete):
        return gymnasium.spaces.Discrete(space.n)
    dtype: Any = space.dtype
    return gymnasium.spaces.Box(space.low.copy(), space.high.copy(), space.shape, dtype)


def _made(env: Env | str, fields: dict[str, Any], render_mode: str | None) -> Env:
    if render_mode not in (None, "rgb_array"):
        raise InputError(f"render_mode should be 'rgb_array' or None, not {render_mode!r}.")
    if isinstance(env, Env):
        return env.replace(**fields)
    if env not in envs.REGISTRY:
        raise InputError(f"{env!r} is neither an environment nor the name of a built-in one.")
    return envs.REGISTRY[env](**fields)


def _reset(stepper: Stepper, generator: Any, seed: int | None, options: Any) -> View:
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
