"""Building an environment's finite model on the host, in float64."""

import jax
import numpy as np

from jaxrl.backend import float64
from jaxrl.core import Env, FiniteModel, InputError


def has_model(env: Env) -> bool:
    """Returns whether the problems that `env` draws have a model, without building one."""
    return jax.eval_shape(lambda: env.draw(jax.random.key(0)).model()) is not None


def model_of(env: Env) -> FiniteModel:
    """Builds the exact model of an environment.

    Args:
        env: An environment that implements `Env.model`.

    Returns:
        The model, as NumPy arrays whose floats have 64 bits.

    Raises:
        InputError: If the environment has no model, is a game in self-play, or draws a different
            problem for each member.
    """
    name = type(env).__name__
    if env.takes_turns:
        raise InputError(f"{name} has two sides. Only a form with a fixed opponent can be solved.")
    if not has_model(env):
        raise InputError(f"{name} has no finite model, so it cannot be solved exactly.")
    if env.is_drawn:
        raise InputError(f"{name} draws a problem for each member. Fix it, as with env.means.")
    return jax.tree.map(lambda x: x[0], models_of(jax.tree.map(lambda x: np.array([x]), env)))


def models_of(envs: Env) -> FiniteModel:
    """Builds the stacked models of environments whose leaves are stacked on a leading axis."""
    leaves = jax.tree.leaves(envs)
    wide = jax.tree.map(lambda x: x.astype(float) if x.dtype.kind == "f" else x, envs)
    with float64():
        return jax.device_get(_models(wide, len(leaves[0]) if leaves else 1))


@jax.jit(static_argnums=1)
def _models(envs: Env, count: int) -> FiniteModel:
    return jax.vmap(lambda env: env.model(), axis_size=count)(envs)
