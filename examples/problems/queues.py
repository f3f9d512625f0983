"""Problems with queues."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxrl


class Routing(jaxrl.Env):
    """Send each job to one of three servers of different speeds. Each waiting job costs 1 per step.

    The reference chooses the shortest expected delay.
    """

    time_limit: int = 200
    SPEEDS = (0.55, 0.3, 0.1)

    observation_space = jaxrl.Box(0, 1000, (3,), np.int32)
    action_space = jaxrl.Discrete(3)

    def reset(self, noise):
        return jnp.zeros(3, jnp.int32)

    def step(self, queues, action, noise):
        draws = jax.random.uniform(noise, (4,))
        queues = queues.at[action].add(jnp.int32(draws[3] < 0.75))
        queues = jnp.maximum(queues - (draws[:3] < np.array(self.SPEEDS)), 0)
        return queues, jaxrl.Outcome(-queues.sum(), False)

    def observe(self, queues):
        return queues

    def reference(self, queues, mask, key):
        return jnp.argmin((queues + 1) / np.array(self.SPEEDS))


class Junction(jaxrl.Env):
    """Give one of two roads the green light. A change stops all traffic for two steps.

    Each step costs the hours that the cars wait. The reference keeps a road green until it is empty
    and the other has `worth_it` cars.
    """

    time_limit: int = 300

    observation_space = jaxrl.Dict(
        {"cars": jaxrl.Box(0, np.inf, (2,)), "green": jaxrl.Discrete(2), "delay": jaxrl.Discrete(3)}
    )
    action_space = jaxrl.Discrete(2)

    def reset(self, noise):
        return {"cars": jnp.zeros(2), "green": jnp.int32(0), "delay": jnp.int32(0)}

    def step(self, state, green, noise):
        delay = jnp.where(green == state["green"], jnp.maximum(state["delay"] - 1, 0), 2)
        cars = state["cars"] + jax.random.bernoulli(noise, jnp.array([0.4, 0.25]))
        cars = jnp.maximum(cars.at[green].add(-1.0 * (delay == 0)), 0)
        state = {"cars": cars, "green": green, "delay": delay}
        return state, jaxrl.Outcome(-cars.sum() * 2 / 3600, False)

    def observe(self, state):
        return state

    def reference(self, observation, mask, key, worth_it=1):
        cars, green = observation["cars"], observation["green"]
        return jnp.where((cars[green] == 0) & (cars[1 - green] >= worth_it), 1 - green, green)
