"""gymnax, with `vmap` inside `scan` inside `jit`, and a key for each instance as it requires."""

from typing import Any

import gymnax
import jax
import jax.numpy as jnp
from protocol import SEED, Measurement, compile_and_time, serve

IDS = {"cartpole": "CartPole-v1", "four-rooms": "FourRooms-misc", "bandit": "BernoulliBandit-misc"}


def step(name: str, num_envs: int, steps: int) -> Measurement:
    (env, params), rounds = gymnax.make(IDS[name]), steps // num_envs

    def step_all(carry: Any, key: jax.Array) -> Any:
        states, rewards, episodes = carry
        action_key, key = jax.random.split(key)
        actions = jax.random.randint(action_key, (num_envs,), 0, env.num_actions)
        _, states, reward, terminated, truncated, _ = jax.vmap(env.step, (0, 0, 0, None))(
            jax.random.split(key, num_envs), states, actions, params
        )
        return (states, rewards + reward, episodes + (terminated | truncated)), None

    def run(key: jax.Array) -> Any:
        reset_key, key = jax.random.split(key)
        _, states = jax.vmap(env.reset, (0, None))(jax.random.split(reset_key, num_envs), params)
        start = states, jnp.zeros(num_envs), jnp.zeros(num_envs)
        (_, rewards, episodes), _ = jax.lax.scan(step_all, start, jax.random.split(key, rounds))
        return rewards.sum(), episodes.sum()

    (reward, episodes), *seconds = compile_and_time(run, jax.random.key(SEED))
    check = {"reward": float(reward) / steps, "episode_length": steps / max(1, float(episodes))}
    return Measurement(steps, *seconds, check)


if __name__ == "__main__":
    serve([step], ["gymnax", "jax"])
