"""DQN that replays recent experience more often, as a change to how it samples its buffer."""

import jax
import jax.numpy as jnp

import jaxrl


class RecentReplayDQN(jaxrl.agents.DQN):
    """Samples the age `size * u**recency` for a uniform u."""

    recency: float = jaxrl.field(2.0, ge=1, help="Preference for new experience; 1 is uniform.")

    def sample(self, buffer, noise, clock):
        uniform = jax.random.uniform(noise, (self.batch_size,))
        return buffer.by_age(jnp.int32(buffer.size * uniform**self.recency))


if __name__ == "__main__":
    run = jaxrl.train(jaxrl.envs.CartPole(), RecentReplayDQN(), steps=100_000, seeds=4)
    print("Returns:", run.summary["points"][0]["scores"])
