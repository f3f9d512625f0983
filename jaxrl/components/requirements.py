"""The sizes that agents read from an environment. Each raises `InputError` if it has none."""

from jaxrl.core import Discrete, Env, InputError, Space
from jaxrl.core.spaces import leaves


def num_actions(env: Env) -> int:
    """Returns the number of discrete actions."""
    if not isinstance(env.action_space, Discrete):
        raise InputError(f"it needs discrete actions, and these are {env.action_space}.")
    return env.action_space.n


def is_discrete(space: Space) -> bool:
    """Returns whether a space is discrete, or a dictionary of discrete spaces."""
    return all(isinstance(x, Discrete) for x in leaves(space))


def state_shape(space: Space) -> tuple[int, ...]:
    """Returns the number of values of a discrete space, or of each in a dictionary of them."""
    if not is_discrete(space):
        raise InputError(f"it needs discrete observations, and these are {space}.")
    return tuple(x.n for x in leaves(space) if isinstance(x, Discrete))


def table_shape(env: Env) -> tuple[int, ...]:
    """Returns the `state_shape` of the observations, followed by the number of actions."""
    return *state_shape(env.observation_space), num_actions(env)


def afterstate_space(env: Env) -> Space:
    """Returns the space of the afterstates that the discrete actions lead to."""
    num_actions(env)
    if env.afterstate_space is None:
        raise InputError("it needs `afterstate` and `afterstate_space`, as tic-tac-toe has.")
    return env.afterstate_space
