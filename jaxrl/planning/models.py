"""Getting an environment's model onto the host, in float64."""

import jax
import numpy as np

from jaxrl.backend import float64
from jaxrl.core import Env, FiniteModel, InputError


def has_model(env: Env) -> bool:
    """Whether the problems that `env` draws have a model. This computes nothing."""
    return jax.eval_shape(lambda: env.draw(jax.random.key(0)).model()) is not None


def model_of(env: Env) -> FiniteModel:
    """The model of an environment as NumPy arrays."""
    name = type(env).__name__
    if env.takes_turns:
        raise InputError(f"{name} has two sides. Only a form with a fixed opponent can be solved.")
    if not has_model(env):
        raise InputError(f"{name} has no finite model, so it cannot be solved exactly.")
    if env.is_drawn:
        raise InputError(f"{name} draws a problem for each member. Fix it, as with env.means.")
    return jax.tree.map(lambda x: x[0], models_of(jax.tree.map(lambda x: np.array([x]), env)))


def models_of(envs: Env) -> FiniteModel:
    """The models of environments whose leaves are stacked on a leading axis, likewise stacked."""
    leaves = jax.tree.leaves(envs)
    wide = jax.tree.map(lambda x: x.astype(float) if x.dtype.kind == "f" else x, envs)
    with float64():
        return jax.device_get(_models(wide, len(leaves[0]) if leaves else 1))


@jax.jit(static_argnums=1)
def _models(envs: Env, count: int) -> FiniteModel:
    return jax.vmap(lambda env: env.model(), axis_size=count)(envs)
