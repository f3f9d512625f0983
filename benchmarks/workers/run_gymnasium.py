"""Gymnasium: its fastest cart-pole, which is vectorised in NumPy, and a textbook learning loop."""

import random

import gymnasium
import numpy as np
from protocol import GYMNASIUM_IDS, SEED, Measurement, serve, timed

MOST_CALLS = 30_000  # enough for a steady rate


def step(name: str, num_envs: int, steps: int) -> Measurement:
    rounds = min(steps // num_envs, MOST_CALLS)
    actions = np.random.default_rng(SEED).integers(2, size=(rounds, num_envs), dtype=np.int8)
    if num_envs == 1:  # which is faster as a plain environment
        env = gymnasium.make(GYMNASIUM_IDS[name])
    else:
        env = gymnasium.make_vec(GYMNASIUM_IDS[name], num_envs, "vector_entry_point")
    env.reset(seed=SEED)

    def run() -> float:
        rewards = episodes = 0
        for action in actions if num_envs > 1 else actions[:, 0].tolist():
            _, reward, terminated, truncated, _ = env.step(action)
            rewards, episodes = rewards + reward, episodes + (terminated | truncated)
            if num_envs == 1 and (terminated or truncated):
                env.reset()
        return np.sum(rewards) / np.sum(episodes)

    length, seconds = timed(run)
    return Measurement(actions.size, seconds, 0.0, {"episode_length": float(length)})


def train_q_learning(seeds: int, steps: int, gamma: float, epsilon: float, **_: int) -> Measurement:
    """Learners take turns here, so ten of them give the rate of any number. None is graded."""
    env, generator, learners = gymnasium.make("FrozenLake-v1"), random.Random(SEED), min(seeds, 10)

    def learn(seed: int) -> float:
        q, visits = [[0.0] * 4 for _ in range(16)], [[0] * 4 for _ in range(16)]
        state, total = env.reset(seed=seed)[0], 0.0
        for time in range(steps):
            values = q[state]
            if generator.random() < max(epsilon, 1 - (1 - epsilon) * time / (0.4 * steps)):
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
    serve([step, train_q_learning], ["gymnasium", "numpy"])
