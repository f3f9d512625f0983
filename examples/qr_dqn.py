"""Quantile regression DQN (Dabney et al., 2018), as a change to DQN's network and loss."""

import jax.numpy as jnp
import optax
from flax import linen as nn

import jaxrl
from jaxrl import rules
from jaxrl.components import layers, networks


class QuantileNetwork(nn.Module):
    body: nn.Module
    actions: int

    def __call__(self, observation):
        """Returns the Q-values, which the agent acts on."""
        return self.quantiles(observation).mean(axis=1)

    def quantiles(self, observation):
        return self.body(observation).reshape(self.actions, -1)


class QRDQN(jaxrl.agents.DQN):
    """Learns the quantiles of each action's return."""

    huber_delta: float = 1.0
    quantiles: int = jaxrl.field(16, ge=1, help="Quantiles for each action.")

    def build_network(self, env):
        torso, actions = networks.torso(self, env.observation_space), env.action_space.n
        return QuantileNetwork(layers.FeedForward(torso, actions * self.quantiles), actions)

    def loss(self, online, target, item):
        selector = online if self.double else target
        best = jnp.argmax(rules.legal_values(selector(item.next_observation), item.next_mask))
        following = target.quantiles(item.next_observation)[best]
        targets = rules.td_target(item.reward, item.discount, following)

        estimates = online.quantiles(item.observation)[item.action]
        errors = targets[None, :] - estimates[:, None]
        midpoints = (jnp.arange(self.quantiles)[:, None] + 0.5) / self.quantiles
        huber = optax.huber_loss(errors, delta=self.huber_delta) / self.huber_delta
        losses = jnp.abs(midpoints - (errors < 0)) * huber
        return losses.mean(axis=1).sum(), errors.mean()


if __name__ == "__main__":
    run = jaxrl.train(jaxrl.envs.CartPole(), QRDQN(), steps=100_000, seeds=4)
    print("Returns:", run.summary["points"][0]["scores"])
