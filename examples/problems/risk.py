"""Problems whose rewards have heavy tails."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxrl


class Underwriting(jaxrl.Env):
    """Accept or decline 20 applications for insurance. Claims are rare, and lognormal in size.

    The typical contract makes a profit, also where the mean is a loss. The reference accepts those
    whose premium exceeds the expected claim, which is optimal.
    """

    time_limit: int = 20
    MEAN_CLAIM = 20_000

    observation_space = jaxrl.Dict({"premium": jaxrl.Box(0, 4000), "risk": jaxrl.Box(0, 0.2)})
    action_space = jaxrl.Discrete(2)

    def reset(self, noise):
        premium, risk = jax.random.uniform(noise, (2,))
        return {"premium": 4000 * premium, "risk": 0.2 * risk}

    def step(self, state, accept, noise):
        happens, size, following = jax.random.split(noise, 3)
        claim = self.MEAN_CLAIM * jnp.exp(jax.random.normal(size) - 0.5)
        profit = state["premium"] - claim * jax.random.bernoulli(happens, state["risk"])
        return self.reset(following), jaxrl.Outcome(accept * profit, False)

    def observe(self, state):
        return state

    def reference(self, observation, mask, key):
        return jnp.int32(observation["premium"] > observation["risk"] * self.MEAN_CLAIM)


class Maintenance(jaxrl.Env):
    """Run a machine for another week, or overhaul it. A breakdown costs ten overhauls.

    The observation is the hours since the last overhaul and a sensor that never changes. The
    reference overhauls at a fixed age, which is the form of the optimal policy.
    """

    time_limit: int = 200

    observation_space = jaxrl.Box(0, np.inf, (2,))
    action_space = jaxrl.Discrete(2)

    def reset(self, noise):
        return jnp.float32(0)

    def step(self, hours, overhaul, noise):
        worked, luck = jax.random.uniform(noise, (2,))
        hours = jnp.where(overhaul, 0, hours) + 100 + 60 * worked
        broken = luck < (hours / 3000) ** 3
        cost = 25_000 * overhaul + 250_000 * broken
        return jnp.where(broken, 0, hours), jaxrl.Outcome(-cost, False)

    def observe(self, hours):
        return jnp.array([hours, 230.4])

    def reference(self, observation, mask, key, age=700.0):
        return jnp.int32(observation[0] > age)
