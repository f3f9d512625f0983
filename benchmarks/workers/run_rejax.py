"""rejax, with its whole training under `jit`, seeds under `vmap`, and its evaluation off."""

from typing import Any

import jax
import rejax
from protocol import (
    EPISODES,
    GYMNASIUM_IDS,
    SEED,
    Measurement,
    compile_and_time,
    serve,
    since_start,
)
from rejax.evaluate import evaluate

# The DQN settings that rejax's repository has for each task.
COMMON = {
    "agent": "DuelingQNetwork",
    "agent_kwargs": {"activation": "swish"},
    "ddqn": True,
    "num_envs": 10,
    "num_epochs": 5,
    "batch_size": 100,
    "buffer_size": 10_000,
    "fill_buffer": 1000,
    "learning_rate": 1e-3,
    "max_grad_norm": 10,
    "eps_start": 1,
    "eps_end": 0.05,
    "exploration_fraction": 0.5,
    "gamma": 0.99,
    "polyak": 0.0,  # a hard copy, as they meant; by default it would move 1% every 200 steps
}
TASKS = {
    "cartpole": {"buffer_size": 50_000, "fill_buffer": 5000, "polyak": 0.98},
    "mountain-car": {
        "agent_kwargs": {"activation": "tanh"},
        "num_envs": 5,
        "learning_rate": 5e-3,
        "target_update_freq": 200,
        "gamma": 1.0,
    },
    "acrobot": {"target_update_freq": 200},
}
TASK_STEPS = 100_000


def train_dqn(
    steps: int, seeds: int, learning_starts: int, target_step_size: float, **fields: Any
) -> Measurement:
    fields.pop("matmul_precision", None)  # It has no such setting.
    fields |= {
        "agent_kwargs": {"activation": "relu"},  # its hidden layers are always 64 and 64
        "ddqn": True,
        "num_epochs": 1,
        "fill_buffer": learning_starts,
        "polyak": 1 - target_step_size,
        "max_grad_norm": 10.0,
    }
    return _train(_create(rejax.DQN, "cartpole", steps, fields), seeds)


def train_pqn(
    steps: int,
    seeds: int,
    num_envs: int,
    rollout_length: int,
    minibatches: int,
    epochs: int,
    **_: Any,
) -> Measurement:
    fields = {
        "num_envs": num_envs,
        "num_steps": rollout_length,
        "num_minibatches": minibatches,
        "num_epochs": epochs,
        "max_grad_norm": 10.0,
    }
    return _train(_create(rejax.PQN, "cartpole", steps, fields), seeds)


def learn_task(name: str, steps: int | None) -> Measurement:
    """One agent. The time leaves out grading."""
    algorithm = _create(rejax.DQN, name, steps or TASK_STEPS, COMMON | TASKS[name])
    train_key, key = jax.random.split(jax.random.PRNGKey(SEED))
    state, _, compiling = compile_and_time(lambda key: algorithm.train(key)[0], train_key)
    seconds, env, params = since_start(), algorithm.env, algorithm.env_params

    def greedy(observation: jax.Array, key: jax.Array) -> jax.Array:
        return algorithm.agent.apply(state.q_ts.params, observation[None])[0].argmax()

    _, returns = evaluate(greedy, key, env, params, EPISODES, params.max_steps_in_episode)
    check = {"returns": [float(returns.mean())]}
    return Measurement(algorithm.total_timesteps, seconds, compiling, check)


def _create(kind: Any, name: str, steps: int, fields: dict[str, Any]) -> Any:
    quiet = {"eval_freq": steps, "skip_initial_evaluation": True}
    algorithm = kind.create(env=GYMNASIUM_IDS[name], total_timesteps=steps, **quiet, **fields)
    return algorithm.replace(eval_callback=lambda *_: ())


def _train(algorithm: Any, seeds: int) -> Measurement:
    def train(key: jax.Array) -> Any:
        return algorithm.train(key)[0].q_ts.params

    keys = jax.random.split(jax.random.PRNGKey(SEED), seeds)
    # One seed is faster without `vmap`.
    params, *seconds = compile_and_time(
        *((jax.vmap(train), keys) if seeds > 1 else (train, keys[0]))
    )
    parameters = sum(x.size for x in jax.tree.leaves(params)) / seeds
    return Measurement(algorithm.total_timesteps * seeds, *seconds, {"parameters": parameters})


if __name__ == "__main__":
    serve([train_dqn, train_pqn, learn_task], ["rejax", "gymnax", "jax", "flax", "optax"])
