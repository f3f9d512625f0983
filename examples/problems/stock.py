"""Problems with stock levels and limited capacity."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxrl


class Reordering(jaxrl.Env):
    """Order 0 to 5 pallets of 10 units a day, against a demand of 0 to 15. The profit is in cents.

    The warehouse holds 80 units. An order has a fixed cost, so the reference refills to one level
    once the stock is below another.
    """

    time_limit: int = 100

    observation_space = jaxrl.Box(0, np.inf, (1,))
    action_space = jaxrl.Discrete(6)

    def reset(self, noise):
        return jnp.float32(20)

    def step(self, stock, pallets, noise):
        stock += 10 * pallets
        sold = jnp.minimum(stock, jax.random.randint(noise, (), 0, 16))
        costs = 8000 * (pallets > 0) + 10_000 * pallets + 100 * (stock - sold)
        return stock - sold, jaxrl.Outcome(2500 * sold - costs, False)

    def observe(self, stock):
        return stock[None]

    def mask(self, stock):
        return stock + 10 * jnp.arange(6) <= 80

    def reference(self, stock, mask, key, reorder_below=8, level=35):
        return jnp.int32(jnp.where(stock[0] < reorder_below, jnp.round((level - stock[0]) / 10), 0))


class Loading(jaxrl.Env):
    """Load a truck with parcels that are offered one at a time. One that is too heavy is illegal.

    This is the online knapsack problem. The reference is optimal, by backward induction.
    """

    OFFERS, CAPACITY, HEAVIEST = 30, 40, 8

    observation_space = jaxrl.Dict(
        {
            "truck": {"room": jaxrl.Box(0, CAPACITY), "offers_left": jaxrl.Box(0, OFFERS)},
            "parcel": {"weight": jaxrl.Box(1, HEAVIEST), "fee": jaxrl.Box(0, 0.01)},
        }
    )
    action_space = jaxrl.Discrete(2)

    def reset(self, noise):
        return self.offer(jnp.float32(self.CAPACITY), jnp.float32(self.OFFERS), noise)

    def offer(self, room, offers_left, noise):
        weight, fee = jax.random.uniform(noise, (2,))
        parcel = {"weight": 1 + jnp.floor(self.HEAVIEST * weight), "fee": 0.01 * fee}
        return {"truck": {"room": room, "offers_left": offers_left}, "parcel": parcel}

    def step(self, state, take, noise):
        truck, parcel = state["truck"], state["parcel"]
        room, left = truck["room"] - take * parcel["weight"], truck["offers_left"] - 1
        return self.offer(room, left, noise), jaxrl.Outcome(take * parcel["fee"], left == 0)

    def observe(self, state):
        return state

    def mask(self, state):
        return jnp.array([True, state["parcel"]["weight"] <= state["truck"]["room"]])

    def reference(self, observation, mask, key):
        values = np.zeros((self.OFFERS + 1, self.CAPACITY + 1))  # by the offers and the room left
        for left, room in np.ndindex(self.OFFERS, self.CAPACITY + 1):
            forgone = values[left, room] - values[left, max(room - self.HEAVIEST, 0) : room]
            gain = np.maximum(0.01 - forgone, 0) ** 2 / 0.02  # the mean excess of a uniform fee
            values[left + 1, room] = values[left, room] + gain.sum() / self.HEAVIEST
        truck, parcel = observation["truck"], observation["parcel"]
        later, room = jnp.array(values)[jnp.int32(truck["offers_left"]) - 1], truck["room"]
        forgone = later[jnp.int32(room)] - later[jnp.int32(room - parcel["weight"])]
        return jnp.int32(mask[1] & (parcel["fee"] > forgone))


class Pricing(jaxrl.Env):
    """Price the last 12 seats of a flight on each of 60 days. Late customers pay more.

    The reference is optimal, by backward induction.
    """

    DAYS, SEATS, PRICES = 60, 12, (100, 200, 350, 500, 800, 1500)

    observation_space = jaxrl.Box(0, [DAYS, SEATS], dtype=np.int32)
    action_space = jaxrl.Discrete(len(PRICES))

    def demand(self, days_left):
        """Returns the probability of a sale at each price."""
        return 0.9 * jnp.exp(-jnp.array(self.PRICES) / (500 - 6 * days_left))

    def reset(self, noise):
        return jnp.array([self.DAYS, self.SEATS])

    def step(self, state, action, noise):
        sold = jax.random.bernoulli(noise, self.demand(state[0])[action])
        state -= jnp.array([1, sold])
        return state, jaxrl.Outcome(sold * jnp.array(self.PRICES)[action], state.min() == 0)

    def observe(self, state):
        return state

    def reference(self, observation, mask, key):
        def back_up(later, days_left):  # by the seats left, from 1
            margins = jnp.array([self.PRICES]) - jnp.diff(later, prepend=0)[:, None]
            gains = self.demand(days_left)[None] * margins
            return later + gains.max(axis=1), gains.argmax(axis=1)

        with jax.ensure_compile_time_eval():
            _, best = jax.lax.scan(back_up, jnp.zeros(self.SEATS), jnp.arange(self.DAYS) + 1)
        return best[observation[0] - 1, observation[1] - 1]
