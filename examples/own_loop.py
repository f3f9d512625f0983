"""Q-learning in a custom training loop, vectorized over 256 seeds and evaluated exactly."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxrl
from jaxrl import noise, rules

env, gamma = jaxrl.envs.FrozenLake(), 0.95


def learn(key):
    def step(carry, key):
        q, state = carry
        act_key, step_key, reset_key = jax.random.split(key, 3)
        probabilities = rules.epsilon_greedy(q[state], None, epsilon=0.3)
        action = noise.sample(probabilities, jax.random.uniform(act_key))
        next_state, outcome = env.step(state, action, noise.draw(env.step_noise, step_key))
        target = rules.q_target(outcome.reward, gamma * ~outcome.terminated, q[next_state])
        q = q.at[state, action].add(0.05 * (target - q[state, action]))
        start = env.reset(noise.draw(env.reset_noise, reset_key))
        return (q, jnp.where(outcome.terminated, start, next_state)), None

    start = jnp.zeros((env.observation_space.n, env.action_space.n)), env.reset(())
    return jax.lax.scan(step, start, jax.random.split(key, 20_000))[0][0]


tables = np.asarray(jax.jit(jax.vmap(learn))(jax.random.split(jax.random.key(0), 256)))
values = [jaxrl.evaluate_policy(env, q.argmax(axis=1), gamma=gamma).start_value for q in tables]
print(f"learned {np.mean(values):.4f}, optimal {jaxrl.solve(env, gamma=gamma).start_value:.4f}")
