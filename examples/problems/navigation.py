"""Getting somewhere, with a sparse reward and with a dense one."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxrl

MOVES = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])


class KeyAndDoor(jaxrl.Env):
    """Fetch a key, pass the door in a wall and reach the goal, which alone pays: 1.

    The 7 x 7 grid is seen only as coordinates. The reference takes the shortest way, and scores 1.
    """

    time_limit: int = 100
    KEY, DOOR, GOAL = (0, 6), (3, 3), (6, 0)

    observation_space = jaxrl.Box(0, [6, 6, 1])
    action_space = jaxrl.Discrete(4)

    def reset(self, noise):
        return jnp.zeros(2, int), False

    def step(self, state, action, noise):
        place, has_key = state
        ahead = jnp.clip(place + jnp.array(MOVES)[action], 0, 6)
        at_key, at_door, at_goal = (ahead[None] == np.array([self.KEY, self.DOOR, self.GOAL])).all(
            1
        )
        blocked = (ahead[0] == self.DOOR[0]) & ~(at_door & has_key)
        state = jnp.where(blocked, place, ahead), has_key | at_key
        return state, jaxrl.Outcome(jnp.float32(at_goal), at_goal)

    def observe(self, state):
        return jnp.float32(jnp.append(*state))

    def reference(self, observation, mask, key):
        x, y, has_key = observation
        sideways = ((x == 0) & (y > self.DOOR[1])) | (x == self.GOAL[0])
        return jnp.where(has_key == 0, 3, jnp.where(sideways, 2, 1))


class Docking(jaxrl.Env):
    """Steer a drifting puck to the origin with four thrusters, in millimeters and m/s.

    Each step costs the distance. The reference thrusts against the position plus the braking way.
    """

    time_limit: int = 100

    observation_space = jaxrl.Dict(
        {"position": jaxrl.Box(-1000, 1000, (2,)), "velocity": jaxrl.Box(-np.inf, np.inf, (2,))}
    )
    action_space = jaxrl.Discrete(4)

    def reset(self, noise):
        position = jax.random.uniform(noise, (2,), minval=-800, maxval=800)
        return {"position": position, "velocity": jnp.zeros(2)}

    def step(self, state, action, noise):
        thrust = 0.05 * jnp.array(MOVES)[action] + 0.005 * jax.random.normal(noise, (2,))
        velocity = 0.95 * state["velocity"] + thrust
        position = jnp.clip(state["position"] + 100 * velocity, -1000, 1000)
        state = {"position": position, "velocity": velocity}
        return state, jaxrl.Outcome(-jnp.linalg.norm(position), False)

    def observe(self, state):
        return state

    def reference(self, observation, mask, key, lead=400.0):
        error = observation["position"] + lead * observation["velocity"]
        return jnp.argmin(MOVES @ error)


class Taxiing(jaxrl.Env):
    """Brake, coast or accelerate, to stop within 3 m of a gate at 12,100 m along an airfield.

    Only that pays, a million. Passing the gate by 20 m ends the episode. The reference follows a
    speed that falls with the distance, and always succeeds.
    """

    time_limit: int = 80
    GATE = 12_100

    observation_space = jaxrl.Box(0, np.inf, (2,))
    action_space = jaxrl.Discrete(3)

    def reset(self, noise):
        return jnp.array([self.GATE - jax.random.uniform(noise, minval=40, maxval=100), 0])

    def step(self, state, action, noise):
        speed = jnp.clip(state[1] + 0.5 * (action - 1), 0, 8)
        ahead = self.GATE - state[0] - speed
        parked = (jnp.abs(ahead) < 3) & (speed == 0)
        return jnp.array([state[0] + speed, speed]), jaxrl.Outcome(
            1e6 * parked, parked | (ahead < -20)
        )

    def observe(self, state):
        return state

    def reference(self, observation, mask, key):
        wanted = 0.6 * jnp.sqrt(jnp.maximum(self.GATE - 2 - observation[0], 0))
        return jnp.where(wanted > observation[1], 2, 0)
