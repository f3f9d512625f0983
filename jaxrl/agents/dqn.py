"""Deep Q-learning (Mnih et al., 2015). `off_policy.py` has its loop, and `deep_q.py` its acting."""

from typing import Any

from jax import Array

from jaxrl import rules
from jaxrl.agents.deep_q import DeepQ
from jaxrl.agents.n_step import Experience
from jaxrl.agents.off_policy import OffPolicy
from jaxrl.core import field


class DQN(OffPolicy, DeepQ):
    """Fits a Q-network to replayed experience, with targets from a slower copy of itself.

    Each improvement is a switch, and so are the replay and the target network. With neither of
    those and n_step=1, it is online Q-iteration.
    """

    double: bool = field(True, help="Choose a target's action by the online network.")

    def unused(self) -> dict[str, str]:
        return super().unused() | ({} if self.target_network else {"double": "target_network"})

    def error(self, online: Any, target: Any, item: Experience) -> Array:
        reward, discount, mask = item.reward, item.discount, item.next_mask
        next_q = target(item.next_observation)
        if self.double and self.target_network:
            selector_q = online(item.next_observation)
            value = rules.double_q_target(reward, discount, next_q, selector_q, mask)
        else:
            value = rules.q_target(reward, discount, next_q, mask)
        return value - rules.pick(online(item.observation), item.action)
