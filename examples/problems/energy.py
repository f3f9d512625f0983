"""Problems with heat and power."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxrl


class Thermostat(jaxrl.Env):
    """Hold a room at 294 K with a radiator that heats up slowly, at one of three settings.

    Each step costs the squared deviation. The reference heats in proportion to the deviation that
    it predicts from the radiator's temperature.
    """

    time_limit: int = 200

    observation_space = jaxrl.Box(0, np.inf, (3,))
    action_space = jaxrl.Discrete(3)

    def reset(self, noise):
        room, outside = jax.random.uniform(noise, (2,))
        return jnp.array([291 + 6 * room, 305, 273 + 12 * outside])

    def step(self, state, setting, noise):
        room, radiator, outside = state
        flow = 0.1 * (radiator - room)
        room += 0.25 * flow - 0.02 * (room - outside) + 0.05 * jax.random.normal(noise)
        state = jnp.array([room, radiator + 1.2 * setting - flow, outside])
        return state, jaxrl.Outcome(-((room - 294) ** 2), False)

    def observe(self, state):
        return state

    def reference(self, observation, mask, key, lead=0.1, gain=10.0):
        room, radiator, outside = observation
        surplus = radiator - 294 - 0.8 * (294 - outside)
        setting = (294 - outside) / 15 - gain * (room - 294 + lead * surplus)
        return jnp.int32(jnp.clip(jnp.round(setting), 0, 2))


class Battery(jaxrl.Env):
    """Sell, hold or buy 1 MWh in each hour, at a price that has a daily cycle and rare spikes.

    The battery holds 4 MWh, and loses a tenth of what it sells. The reference is optimal in the
    long run, by backward induction on a sample of prices.
    """

    time_limit: int = 168
    CAPACITY = 4

    observation_space = jaxrl.Dict(
        {
            "hour": jaxrl.Discrete(24),
            "price": jaxrl.Box(0, np.inf),
            "charge": jaxrl.Box(0, CAPACITY),
        }
    )
    action_space = jaxrl.Discrete(3)

    def price(self, hour, noise):
        size, spike = jax.random.normal(noise, (2,))
        usual = 60 - 25 * jnp.cos(2 * jnp.pi * (hour % 24) / 24)
        return usual * jnp.exp(0.25 * size) * jnp.where(spike > 2.3, 10, 1)

    def reset(self, noise):
        return jnp.int32(0), self.price(0, noise), jnp.int32(0)

    def step(self, state, action, noise):
        hour, price, charge = state
        state = hour + 1, self.price(hour + 1, noise), charge + action - 1
        return state, jaxrl.Outcome(price * jnp.array([0.9, 0, -1])[action], False)

    def observe(self, state):
        return {"hour": state[0] % 24, "price": state[1], "charge": jnp.float32(state[2])}

    def mask(self, state):
        return jnp.array([state[2] > 0, True, state[2] < self.CAPACITY])

    def reference(self, observation, mask, key):
        def q_values(later, price):  # [charge, action]
            later = jnp.pad(later, 1, constant_values=-jnp.inf)
            return jnp.stack([later[:-2] + 0.9 * price, later[1:-1], later[2:] - price], axis=1)

        def back_up(later, hour):
            prices = jax.vmap(self.price, (None, 0))(
                hour, jax.random.split(jax.random.key(0), 4000)
            )
            return jax.vmap(q_values, (None, 0))(later, prices).max(axis=2).mean(axis=0), later

        with jax.ensure_compile_time_eval():
            zeros = jnp.zeros(self.CAPACITY + 1)
            _, later = jax.lax.scan(back_up, zeros, jnp.arange(168), reverse=True)
        q = q_values(later[observation["hour"]], observation["price"])
        return jnp.argmax(q[jnp.int32(observation["charge"])])
