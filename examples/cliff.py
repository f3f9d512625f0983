"""On cliff walking, Q-learning finds the better greedy policy, but SARSA earns more in training."""

import matplotlib.pyplot as plt
import numpy as np

import jaxrl

settings = {"gamma": 1, "learning_rate": 0.1, "epsilon": 0.1, "epsilon_decay": 0}
agents = {"Q-learning": jaxrl.agents.QLearning(**settings), "SARSA": jaxrl.agents.SARSA(**settings)}

figure, axes = plt.subplots(layout="constrained")
for name, agent in agents.items():
    run = jaxrl.train(jaxrl.envs.CliffWalking(), agent, steps=50_000, seeds=256)
    (curves,) = run.curves
    (line,) = axes.plot(curves["steps"], np.nanmean(curves["return"], axis=0), label=name)
    greedy = np.median(run.results[0]["return"])
    axes.axhline(greedy, color=line.get_color(), linestyle=":", label=f"{name}, greedy")
    print(f"{name}: the median greedy policy returns {greedy:g}")
axes.set(xlabel="steps", ylabel="return", ylim=(-100, 0))
axes.legend()
figure.savefig("cliff.png")
