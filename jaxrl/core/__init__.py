"""The contracts that environments, agents and the engine share."""

from jaxrl.core import noise
from jaxrl.core.agent import Agent, Metrics, Policy, Transition
from jaxrl.core.env import Afterstate, Env, Outcome, Score
from jaxrl.core.errors import FieldError, InputError
from jaxrl.core.fields import Fields, field
from jaxrl.core.model import FiniteModel
from jaxrl.core.schedules import Budget, Clock
from jaxrl.core.spaces import ArraySpace, Box, Dict, Discrete, Space
