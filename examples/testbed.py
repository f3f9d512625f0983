"""The ten-armed testbed (Sutton and Barto, figure 2.2): 2,000 problems per exploration method."""

import matplotlib.pyplot as plt

import jaxrl

jaxrl.use_all_cores()

points = {
    "greedy": {"agent.exploration": "greedy"},
    "epsilon 0.01": {"agent.epsilon": 0.01},
    "epsilon 0.1": {"agent.epsilon": 0.1},
    "UCB": {"agent.exploration": "ucb"},
}
run = jaxrl.train(
    jaxrl.envs.Bandit(),
    jaxrl.agents.BanditLearner(),
    steps=1000,
    seeds=2000,
    points=points,
    curve_points=200,
    confirm_points=0,
)

figure, (top, bottom) = plt.subplots(2, sharex=True, layout="constrained")
for name, curves in zip(points, run.curves, strict=True):
    top.plot(curves["steps"], curves["reward"].mean(axis=0), label=name)
    bottom.plot(curves["steps"], curves["best_arm"].mean(axis=0))
    print(f"{name}: mean reward {curves['reward'].mean():.3f}")
top.set(ylabel="mean reward")
top.legend()
bottom.set(xlabel="plays", ylabel="fraction of optimal actions")
figure.savefig("testbed.png")
