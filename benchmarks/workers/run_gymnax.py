"""gymnax, with `vmap` inside `scan` inside `jit`, and a key for each instance as it requires."""

from typing import Any

import gymnax
import jax
import jax.numpy as jnp
from protocol import Measurement, compile_and_time, serve


def step_cartpole(num_envs: int, steps_of_instance: int) -> Measurement:
    env, params = gymnax.make("CartPole-v1")

    def step(carry: Any, key: jax.Array) -> Any:
        states, rewards, episodes = carry
        action_key, key = jax.random.split(key)
        actions = jax.random.randint(action_key, (num_envs,), 0, env.num_actions)
        _, states, reward, terminated, truncated, _ = jax.vmap(env.step, (0, 0, 0, None))(
            jax.random.split(key, num_envs), states, actions, params
        )
        return (states, rewards + reward, episodes + (terminated | truncated)), None

    def run(key: jax.Array) -> jax.Array:
        reset_key, key = jax.random.split(key)
        _, states = jax.vmap(env.reset, (0, None))(jax.random.split(reset_key, num_envs), params)
        start = states, jnp.zeros(num_envs), jnp.zeros(num_envs)
        (_, rewards, episodes), _ = jax.lax.scan(
            step, start, jax.random.split(key, steps_of_instance)
        )
        return rewards.sum() / episodes.sum()

    length, *seconds = compile_and_time(run, jax.random.key(0))
    return Measurement(num_envs * steps_of_instance, *seconds, {"episode_length": float(length)})


if __name__ == "__main__":
    serve([step_cartpole], ["gymnax", "jax"])
