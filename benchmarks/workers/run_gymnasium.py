"""Gymnasium: its fastest cart-pole, which is vectorised in NumPy, and a textbook learning loop."""

import random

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


def train_q_learning(learners: int, steps: int, gamma: float, epsilon: float) -> Measurement:
    """Learners take turns here, so ten of them give the rate of any number."""
    env, generator, learners = gymnasium.make("FrozenLake-v1"), random.Random(0), min(learners, 10)

    def learn(seed: int) -> float:
        q, visits = [[0.0] * 4 for _ in range(16)], [[0] * 4 for _ in range(16)]
        state, total = env.reset(seed=seed)[0], 0.0
        for step in range(steps):
            values = q[state]
            if generator.random() < max(epsilon, 1 - (1 - epsilon) * step / (0.4 * steps)):
                action = generator.randrange(4)
            else:
                action = values.index(max(values))
            following, reward, terminated, truncated, _ = env.step(action)
            target = reward if terminated else reward + gamma * max(q[following])
            visits[state][action] += 1
            values[action] += (target - values[action]) / visits[state][action] ** 0.6
            state, total = env.reset()[0] if terminated or truncated else following, total + reward
        return total / steps

    rewards, seconds = timed(lambda: [learn(seed) for seed in range(learners)])
    return Measurement(learners * steps, seconds, 0.0, {"reward": np.mean(rewards)})


if __name__ == "__main__":
    serve([step_cartpole, train_q_learning], ["gymnasium", "numpy"])
