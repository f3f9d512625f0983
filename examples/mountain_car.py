"""Plots the median and the interquartile range of three agents' returns on mountain car."""

import matplotlib.pyplot as plt
import numpy as np

import jaxrl

jaxrl.use_all_cores()

points = {
    "DQN, temporally extended epsilon-greedy": {},
    "DQN, plain epsilon-greedy": {"agent.extended": False},
    "linear SARSA with tile coding": {"agent": jaxrl.agents.LinearSARSA(), "num_envs": 1},
}
run = jaxrl.train(
    jaxrl.envs.MountainCar(),
    jaxrl.agents.DQN(),
    steps=200_000,
    seeds=16,
    points=points,
    confirm_points=0,
    evaluation={"every": 2, "episodes": 20},
)

figure, axes = plt.subplots(figsize=(7, 3.2), layout="constrained")
for name, curves, point in zip(points, run.curves, run.summary["points"], strict=True):
    steps, returns = curves["steps"][1::2], curves["evaluation_return"][:, 1::2]
    low, median, high = np.quantile(returns, [0.25, 0.5, 0.75], axis=0)
    axes.plot(steps, median, label=name)
    axes.fill_between(steps, low, high, alpha=0.2)
    print(f"{name}: {point['mean']:.1f}, solved on {point['solved']['count']} seeds")
axes.set(xlabel="steps", ylabel="return of the greedy policy")
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False, loc="center right")
figure.savefig("mountain_car.png", dpi=110)
