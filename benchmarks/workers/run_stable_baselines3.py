"""Stable-Baselines3's DQN, with the settings of its zoo."""

from protocol import EPISODES, GYMNASIUM_IDS, SEED, Measurement, serve, since_start
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

TASKS = ("cartpole", "mountain-car", "acrobot")
ZOO = {
    "steps": (50_000, 120_000, 100_000),
    "learning_rate": (2.3e-3, 4e-3, 6.3e-4),
    "batch_size": (64, 128, 128),
    "buffer_size": (100_000, 10_000, 50_000),
    "learning_starts": (1000, 1000, 0),
    "gamma": (0.99, 0.98, 0.99),
    "target_update_interval": (10, 600, 250),
    "train_freq": (256, 16, 4),
    "gradient_steps": (128, 8, -1),
    "exploration_fraction": (0.16, 0.2, 0.12),
    "exploration_final_eps": (0.04, 0.07, 0.1),
}


def learn_task(name: str, steps: int | None) -> Measurement:
    """One agent. The time leaves out grading."""
    settings = {key: values[TASKS.index(name)] for key, values in ZOO.items()}
    own_steps, common = settings.pop("steps"), {"policy_kwargs": {"net_arch": [256, 256]}}
    model = DQN("MlpPolicy", GYMNASIUM_IDS[name], seed=SEED, device="cpu", **common, **settings)
    model.learn(steps or own_steps)
    seconds = since_start()
    mean, _ = evaluate_policy(model, make_vec_env(GYMNASIUM_IDS[name], EPISODES, SEED), EPISODES)
    return Measurement(model.num_timesteps, seconds, 0.0, {"returns": [float(mean)]})


if __name__ == "__main__":
    serve([learn_task], ["stable-baselines3", "torch", "gymnasium"])
