"""Stable-Baselines3's DQN with its defaults, on a jaxrl environment through the adapter."""

import sys
from pathlib import Path

import torch
from gymnasium.wrappers import FlattenObservation
from protocol import SEED, Measurement, serve, since_start
from stable_baselines3 import DQN
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import jaxrl
from jaxrl.interop.gymnasium import GymnasiumEnv


def learn_problem(name: str, steps: int, episodes: int) -> Measurement:
    """Observations are flattened, since it takes neither nested dictionaries nor scalar boxes."""
    sys.path.append(str(Path(__file__).parents[2]))  # for the examples
    torch.set_num_threads(1)
    env = Monitor(FlattenObservation(GymnasiumEnv(jaxrl.make_env(name))))
    model = DQN("MlpPolicy", env, seed=SEED, device="cpu").learn(steps)
    seconds = since_start()
    mean, _ = evaluate_policy(model, env, episodes)
    return Measurement(model.num_timesteps, seconds, 0.0, {"return": float(mean)})


if __name__ == "__main__":
    serve([learn_problem], ["stable-baselines3", "torch", "gymnasium"])
