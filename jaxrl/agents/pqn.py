"""The parallelised Q-network (Gallici et al., 2025)."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl import rules
from jaxrl.agents.deep_q import DeepQ
from jaxrl.agents.n_step import flattened
from jaxrl.agents.neural import NeuralState, Trained
from jaxrl.backend.indexing import gather
from jaxrl.core import Budget, Env, FieldError, Metrics, Transition, field
from jaxrl.core.noise import Bits


class PQN(DeepQ):
    """Fits a Q-network to Peng's Q(lambda) returns of the latest rollout of many instances.

    Layer normalisation and the variety of the instances take the place of a target network and a
    replay. So it needs little memory, and suits thousands of instances on an accelerator.
    """

    layer_norm: bool = True
    lambda_: float = field(0.8, ge=0, le=1, help="Weight of later rewards against the next value.")
    rollout_length: int = field(32, ge=1, le=2**16, help="Steps of each instance in a rollout.")
    epochs: int = field(4, ge=1, le=2**10, help="Passes over each rollout.")
    minibatches: int = field(8, ge=1, le=2**16, help="Gradient updates in a pass.")

    default_num_envs = 32

    def check_budget(self, budget: Budget) -> None:
        if (steps := self.rollout_length * budget.num_envs) % self.minibatches:
            raise FieldError(
                "agent.minibatches",
                f"{self.minibatches} does not divide the {steps} steps of a rollout, "
                "which are rollout_length x num_envs.",
            )

    def learn_noise(self, env: Env, num_envs: int) -> Bits:
        return Bits((self.epochs, self.rollout_length * num_envs))

    def learn(
        self, state: NeuralState, memory: Any, transitions: Transition, noise: Array
    ) -> tuple[NeuralState, Any, Metrics]:
        targets = jax.vmap(self.returns, in_axes=(None, 1), out_axes=1)(state, transitions)
        samples = flattened((transitions.observation, transitions.action, targets))

        def update(trained: Trained, indices: Array) -> tuple[Trained, Array]:
            return self.regress(state, trained, *(gather(x, indices) for x in samples))

        shuffled = shuffles(noise).reshape(self.epochs * self.minibatches, -1)
        (params, optimizer_state), losses = jax.lax.scan(
            update, (state.params, state.optimizer_state), shuffled
        )
        clock = state.clock.advance(targets.size)
        state = state.replace(params=params, optimizer_state=optimizer_state, clock=clock)
        return state, memory, {"loss": jnp.mean(losses)}

    def returns(self, state: NeuralState, steps: Transition) -> Array:
        """The targets of one instance's `[T]` steps, in scaled rewards."""
        next_q = jax.vmap(state.network.bind(state.params))(steps.next_observation)
        return rules.lambda_returns(
            self.reward_scale * steps.reward,
            self.gamma * steps.discount,
            jax.vmap(rules.best_value)(next_q, steps.next_mask),
            jnp.where(steps.ended, 0.0, self.lambda_),
        )


def shuffles(bits: Array) -> Array:
    """A random order of 0 to n - 1 for each row of n words.

    Each index rides in the low bits of its word, since one array sorts much faster than a pair.
    That leaves about 2**32 / n random ranks, which is plenty to deal samples into minibatches.
    """
    count = bits.shape[-1]
    low = jnp.uint32((1 << (count - 1).bit_length()) - 1)
    ranked = jnp.sort(bits & ~low | jnp.arange(count, dtype=jnp.uint32)[None], stable=False)
    return jnp.int32(ranked & low)
