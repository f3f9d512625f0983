"""Our side: the `jaxrl` command, and plain calls of `jaxrl.train` and `jaxrl.solve`."""

import functools
import json
import tempfile
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from protocol import SEED, Measurement, absent_gpu, report_program, serve, since_start, timed

import jaxrl
from jaxrl import agents, envs
from jaxrl.backend import Layout, gpu_options, loops
from jaxrl.cli.commands import app
from jaxrl.engine import Plan, programs


def multiply() -> Measurement:
    """The fastest product of square matrices, of any size that takes less than a second."""

    matmul = jax.jit(jnp.matmul, compiler_options=gpu_options())

    def product(a: jax.Array, b: jax.Array) -> jax.Array:
        return matmul(a, b).block_until_ready()

    best = Measurement(0, 1.0, 0.0, {})
    for size in (256, 512, 1024, 2048, 4096, 8192):
        matrix = jax.random.normal(jax.random.key(SEED), (size, size))
        call = functools.partial(product, matrix, matrix)
        seconds = min(timed(call)[1] for _ in range(9))
        if 2 * size**3 / seconds > best.steps / best.seconds:
            best = Measurement(2 * size**3, seconds, 0.0, {"size": size})
        if 8 * seconds > 1:
            break
    return best


def step(name: str, num_envs: int, steps: int) -> Measurement:
    env = {
        "cartpole": envs.CartPole(),
        "four-rooms": envs.FourRooms(time_limit=500),
        "bandit": envs.BernoulliBandit(means=(0.1, 0.9)),
    }[name]
    run = _train(env, agents.Random(), steps=steps, num_envs=num_envs, seeds=1)
    curve = "reward" if name == "bandit" else "episode_length"
    return _measured(run, **{curve: np.nanmean(run.curves[0][curve])})


def train_bandit(steps: int, seeds: int) -> Measurement:
    run = _train(envs.Bandit(), agents.BanditLearner(), steps=steps, seeds=seeds)
    return _measured(run, reward=np.mean(run.curves[0]["reward"]))


def train_q_learning(steps: int, seeds: int, every: int = 0, **fields: Any) -> Measurement:
    run = _train(envs.FrozenLake(), agents.QLearning(**fields), every, steps=steps, seeds=seeds)
    return _measured(run, reward=np.mean(run.curves[0]["reward"]))


def train_dqn(steps: int, num_envs: int, seeds: int, **fields: Any) -> Measurement:
    agent = agents.DQN(
        n_step=1, double=True, hidden_sizes=(64, 64), layer_norm=False, extended=False, **fields
    )
    return _train_network(agent, steps=steps, num_envs=num_envs, seeds=seeds)


def train_pqn(steps: int, num_envs: int, seeds: int, **fields: Any) -> Measurement:
    agent = agents.PQN(hidden_sizes=(64, 64), layer_norm=True, extended=False, **fields)
    return _train_network(agent, steps=steps, num_envs=num_envs, seeds=seeds)


class Ring(jaxrl.Env):
    """A walk on 16 cells in episodes of 1,000 steps, whose reset runs a recurrence first."""

    iterations: int = 0

    observation_space, action_space = jaxrl.Discrete(16), jaxrl.Discrete(2)
    reset_noise, step_noise = jaxrl.noise.Uniform(), ()

    def reset(self, noise: jax.Array) -> jax.Array:
        chaos = jax.lax.fori_loop(0, self.iterations, lambda _, x: 3.99 * x * (1 - x), noise)
        return jnp.int32(16 * chaos)

    def step(self, state: jax.Array, action: jax.Array, noise: Any) -> Any:
        return (state + 2 * action - 1) & 15, jaxrl.Outcome(jnp.float32(state == 0), False)

    def observe(self, state: jax.Array) -> jax.Array:
        return state


def train_with_resets(agent: str, steps: int, seeds: int, slow: bool) -> Measurement:
    """A slow reset has as many iterations as take one instance a millisecond on this machine."""

    def seconds(env: Ring) -> float:
        reset = jax.jit(env.reset)
        return min(timed(lambda: reset(0.3).block_until_ready())[1] for _ in range(20))

    env = Ring(iterations=round(1e-3 * 10**6 / seconds(Ring(iterations=10**6))) if slow else 0)
    run = _train(env, agents.REGISTRY[agent](), steps=steps, seeds=seeds)
    return _measured(run, reset_seconds=seconds(env))


def solve_grid(side: int, slip: float, **settings: Any) -> Measurement:
    rows = ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"]
    model = jaxrl.model_of(envs.GridWorld(map=rows, slip=slip, step_reward=-1, goal_reward=0))
    _, compiling = timed(lambda: jaxrl.solve(model, max_iterations=2, **settings))
    solution, seconds = timed(lambda: jaxrl.solve(model, **settings))
    check = {"mean_value": solution.value.mean(), "sweeps": solution.iterations}
    return Measurement(side**2 * solution.iterations, seconds, compiling, check)


def learn_task(name: str, steps: int | None, seeds: int | None = None) -> Measurement:
    """The DQN preset as a user runs it. The time includes evaluation and saving."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["train", f"{name}-dqn", "--set", f"seed={SEED}", "--out", folder]
        command += ["--seeds", str(seeds)] * bool(seeds)
        app(command + ["--set", f"steps={steps}"] * bool(steps), standalone_mode=False)
        summary = json.loads(Path(folder, "summary.json").read_text())
    (point,), compiling = summary["points"], summary["seconds"]["compile"]
    returns = [round(x, 2) for x in point["scores"]]
    return Measurement(point["steps"], since_start(), compiling, {"returns": returns})


def _train(env: Any, agent: Any, every: int = 0, **settings: Any) -> jaxrl.Run:
    """The rate leaves out evaluation, so by default that is one episode or solve, at the end."""
    if device := absent_gpu():
        _compile_for(device, env, agent, **settings)
    evaluation = {"baseline": False, "episodes": 1, "every": every}
    return jaxrl.train(env, agent, seed=SEED, evaluation=evaluation, **settings)


def _compile_for(
    device: Any, env: Any, agent: Any, steps: int, seeds: int, num_envs: int | None = None
) -> None:
    """Compiles the programs that `train` would run on that GPU, and reports the one that trains."""
    budget, layout = Plan.for_agent(agent, steps, num_envs).budget, Layout((device,), seeds)
    signatures = programs.signature((env, agent)), programs.signature(None)
    choose, chosen = loops.unrolled_passes, [1]

    def watched(*arguments: Any) -> int:
        chosen.append(choose(*arguments))
        return chosen[-1]

    jax.default_backend, loops.unrolled_passes = lambda: "gpu", watched
    compiled, seconds = timed(
        lambda: [x.result() for x in programs.compiling(layout, budget, 1, *signatures)]
    )
    report_program(programs.Programs(*compiled).advance, seconds, chosen[-1])


def _train_network(agent: Any, **settings: Any) -> Measurement:
    run = _train(envs.CartPole(), agent, **settings)
    return _measured(
        run, parameters=sum(x.size for x in jax.tree.leaves(run.policy().network.params))
    )


def _measured(run: jaxrl.Run, **check: Any) -> Measurement:
    (point,), seconds = run.summary["points"], run.summary["seconds"]
    steps = point["steps"] * len(point["scores"])
    check = {name: float(value) for name, value in check.items()}
    return Measurement(steps, seconds["train"], seconds["compile"], check)


if __name__ == "__main__":
    jaxrl.use_all_cores()
    learners = [train_bandit, train_q_learning, train_dqn, train_pqn, train_with_resets, learn_task]
    serve([multiply, step, solve_grid, *learners], ["jaxrl", "jax", "flax", "optax"])
