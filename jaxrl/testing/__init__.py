"""The contract checks that every environment and agent must pass, built in or a user's own."""

from jaxrl.testing.agents import check_agent
from jaxrl.testing.envs import check_env
