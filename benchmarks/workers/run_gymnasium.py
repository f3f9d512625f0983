"""Gymnasium's fastest form of cart-pole: the one that is vectorised in NumPy."""

import gymnasium
import numpy as np
from protocol import Measurement, serve, timed


def step_cartpole(num_envs: int, steps_of_instance: int) -> Measurement:
    env = gymnasium.make_vec("CartPole-v1", num_envs, vectorization_mode="vector_entry_point")
    env.reset(seed=0)
    generator = np.random.default_rng(0)

    def run() -> float:
        rewards, episodes = np.zeros(num_envs), np.zeros(num_envs)
        for _ in range(steps_of_instance):
            _, reward, terminated, truncated, _ = env.step(generator.integers(2, size=num_envs))
            rewards += reward
            episodes += terminated | truncated
        return rewards.sum() / episodes.sum()

    length, seconds = timed(run)
    return Measurement(num_envs * steps_of_instance, seconds, 0.0, {"episode_length": length})


if __name__ == "__main__":
    serve([step_cartpole], ["gymnasium", "numpy"])
