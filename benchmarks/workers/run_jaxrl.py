"""Our side: plain calls of `jaxrl.train`, timed by its own summary, and of `jaxrl.solve`."""

from typing import Any

import jax
import numpy as np
from protocol import Measurement, serve, timed

import jaxrl


def step_cartpole(num_envs: int, steps_of_instance: int) -> Measurement:
    env, agent = jaxrl.envs.CartPole(), jaxrl.agents.Random()
    run = jaxrl.train(env, agent, steps=num_envs * steps_of_instance, num_envs=num_envs, seeds=1)
    return _measured(run, episode_length=np.nanmean(run.curves[0]["episode_length"]))


def train_dqn(steps: int, num_envs: int, seeds: int, **fields: Any) -> Measurement:
    agent = jaxrl.agents.DQN(n_step=1, double=True, hidden_sizes=(64, 64), updates=1, **fields)
    run = jaxrl.train(jaxrl.envs.CartPole(), agent, steps=steps, num_envs=num_envs, seeds=seeds)
    return _measured(run, parameters=sum(x.size for x in jax.tree.leaves(run.policy().params)))


def train_q_learning(learners: int, steps: int, **fields: Any) -> Measurement:
    agent = jaxrl.agents.QLearning(**fields)
    run = jaxrl.train(jaxrl.envs.FrozenLake(), agent, steps=steps, seeds=learners)
    return _measured(run, reward=np.mean(run.curves[0]["reward"]))


def solve_grid(side: int, slip: float, **settings: Any) -> Measurement:
    rows = ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"]
    model = jaxrl.model_of(jaxrl.envs.GridWorld(map=rows, slip=slip, step_reward=-1, goal_reward=0))
    _, compiling = timed(lambda: jaxrl.solve(model, max_iterations=2, **settings))
    solution, seconds = timed(lambda: jaxrl.solve(model, **settings))
    check = {"mean_value": solution.value.mean(), "iterations": solution.iterations}
    return Measurement(side**2, seconds, compiling, check)


def _measured(run: jaxrl.Run, **check: Any) -> Measurement:
    (point,), seconds = run.summary["points"], run.summary["seconds"]
    steps = point["steps"] * len(point["scores"])
    check = {name: float(value) for name, value in check.items()}
    return Measurement(steps, seconds["train"], seconds["compile"], check)


if __name__ == "__main__":
    jaxrl.use_all_cores()
    jax.devices()  # as the peers have by the time that their clocks start
    serve(
        [step_cartpole, train_dqn, train_q_learning, solve_grid], ["jaxrl", "jax", "flax", "optax"]
    )
