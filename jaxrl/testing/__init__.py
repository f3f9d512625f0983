"""The checks that every environment and agent must pass, ours and yours."""

from jaxrl.testing.agents import check_agent
from jaxrl.testing.envs import check_env

__all__ = ["check_agent", "check_env"]
