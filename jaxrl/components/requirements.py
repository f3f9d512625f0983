"""The sizes that agents read from an environment. Each raises `InputError` if it has none."""

from jaxrl.core import Discrete, Env, InputError, Space


def num_actions(env: Env) -> int:
    """Returns the number of discrete actions."""
    if not isinstance(env.action_space, Discrete):
        raise InputError(f"it needs discrete actions, and these are {env.action_space}.")
    return env.action_space.n


def table_shape(env: Env) -> tuple[int, int]:
    """Returns the numbers of discrete observations and of discrete actions."""
    observations = env.observation_space
    if not isinstance(observations, Discrete):
        raise InputError(f"it needs discrete observations, and these are {observations}.")
    return observations.n, num_actions(env)


def afterstate_space(env: Env) -> Space:
    """Returns the space of the afterstates that the discrete actions lead to."""
    num_actions(env)
    if env.afterstate_space is None:
        raise InputError("it needs `afterstate` and `afterstate_space`, as tic-tac-toe has.")
    return env.afterstate_space
