"""Munchausen DQN (Vieillard et al., 2020), as a change to DQN's target."""

import jax
import jax.numpy as jnp

import jaxrl
from jaxrl import rules


class MunchausenDQN(jaxrl.agents.DQN):
    """Adds the scaled log-policy to the reward, and bootstraps from a soft maximum."""

    n_step: int = 1  # the bonus is that of one action
    target_step_size: float = 0.1  # since values then spread by only one step at a time
    tau: float = jaxrl.field(0.03, gt=0, help="Entropy temperature, in scaled rewards.")
    alpha: float = jaxrl.field(0.9, ge=0, le=1, help="Weight of the log-policy in the reward.")

    def td_target(self, online, target, item):
        q = rules.legal_values(target(item.observation), item.mask)
        log_policy = self.tau * jax.nn.log_softmax(q / self.tau)
        bonus = self.alpha * jnp.clip(log_policy[item.action], -1, 0)

        next_q = rules.legal_values(target(item.next_observation), item.next_mask)
        soft_value = self.tau * jax.nn.logsumexp(next_q / self.tau)
        return rules.td_target(item.reward + bonus, item.discount, soft_value)


if __name__ == "__main__":
    run = jaxrl.train(jaxrl.envs.CartPole(), MunchausenDQN(), steps=100_000, seeds=4)
    print("Returns:", run.summary["points"][0]["scores"])
