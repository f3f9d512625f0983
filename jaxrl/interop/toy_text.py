"""The tables of Gymnasium's toy-text environments as finite models: `gymnasium:Taxi-v4`."""

import functools
from typing import Any

import numpy as np

from jaxrl.core import FiniteModel, InputError, field
from jaxrl.core.callables import split_keywords
from jaxrl.core.extras import require
from jaxrl.core.fields import subclass
from jaxrl.envs import Table
from jaxrl.envs.finite.named_model import NamedModel


def make_gymnasium(name: str) -> Any:
    """Calls `gymnasium.make` for an ID with any keywords, as in `FrozenLake-v1(map_name='8x8')`."""
    gymnasium, (identifier, keywords) = require("gymnasium"), split_keywords(name)
    if identifier.startswith("jaxrl/"):
        require("jaxrl.interop.gymnasium")
    try:
        return gymnasium.make(identifier, **keywords)
    except (gymnasium.error.Error, ImportError, TypeError, ValueError, KeyError) as error:
        raise InputError(f"Gymnasium cannot make {name}: {error}") from None


@functools.cache
def toy_text_class(name: str) -> Any:
    """Creates a `Table` class from the transition table `P` of a Gymnasium environment."""
    env = make_gymnasium(name)
    rules = env.unwrapped
    if not (hasattr(rules, "P") and hasattr(rules, "initial_state_distrib")):
        raise InputError(f"{name} has no table of its transitions, as Taxi-v4 has.")
    if getattr(rules, "fickle_passenger", False):
        raise InputError(f"{name} has a fickle passenger, whom its table leaves out.")
    shape = rules.observation_space.n, rules.action_space.n
    longest = max(len(rules.P[state][action]) for state, action in np.ndindex(shape))
    table = np.zeros((*shape, longest, 4))
    for state, action in np.ndindex(shape):
        table[state, action, : len(rules.P[state][action])] = rules.P[state][action]
    probability, next_state, reward, terminal = np.moveaxis(table, -1, 0)
    start = rules.initial_state_distrib
    model = FiniteModel.from_outcomes(next_state, probability, reward, terminal, start=start)
    fields = {
        "time_limit": (int, field(env.spec.max_episode_steps or Table.time_limit)),
        "file": (NamedModel, field(NamedModel.read(model), help="The transition table.")),
    }
    about = f"The table of Gymnasium's {name}, with the same numbers for states and actions."
    return subclass(name, Table, fields, __doc__=about, known_as=f"gymnasium:{name}")
