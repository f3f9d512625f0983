"""rejax, with its whole training under `jit`, seeds under `vmap`, and its evaluation off."""

from typing import Any

import jax
import rejax
from protocol import Measurement, compile_and_time, serve


def train_dqn(
    steps: int, seeds: int, learning_starts: int, target_step_size: float, **fields: Any
) -> Measurement:
    algorithm = rejax.DQN.create(
        env="CartPole-v1",
        agent_kwargs={"activation": "relu"},  # its hidden layers are always 64 and 64
        ddqn=True,
        num_epochs=1,
        total_timesteps=steps,
        fill_buffer=learning_starts,
        polyak=1 - target_step_size,
        max_grad_norm=10.0,
        eval_freq=steps,
        skip_initial_evaluation=True,
        **fields,
    ).replace(eval_callback=lambda *_: ())

    def train(key: jax.Array) -> Any:
        return algorithm.train(key)[0].q_ts.params

    keys = jax.random.split(jax.random.PRNGKey(0), seeds)
    # One seed is faster without `vmap`.
    params, *seconds = compile_and_time(
        *((jax.vmap(train), keys) if seeds > 1 else (train, keys[0]))
    )
    parameters = sum(x.size for x in jax.tree.leaves(params)) / seeds
    return Measurement(steps * seeds, *seconds, {"parameters": parameters})


if __name__ == "__main__":
    serve([train_dqn], ["rejax", "gymnax", "jax", "flax", "optax"])
