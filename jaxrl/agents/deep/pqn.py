"""The parallelized Q-network, PQN (Gallici et al., 2025).

After every `rollout_length` steps of each instance, PQN does this:

1. It updates its running statistics, and by them standardizes observations and scales rewards.
2. It computes the Q(lambda) return of each step, once, with the network as it is now.
3. For `epochs` passes, it shuffles the steps into `minibatches`, and on each takes a gradient step
   on half the mean squared difference between Q(s, a) and the return.

The rollout is then discarded: there is no replay buffer and no target network. The agent acts
epsilon-greedily, and repeats a random action for a random time. A gradient step is Adam's, with a
clipped gradient, and both epsilon and the learning rate decay linearly.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrl import rules
from jaxrl.backend.indexing import gather
from jaxrl.components import exploration, networks, normalization, optimizers
from jaxrl.components.n_step import flatten_rollout
from jaxrl.components.policies import NetworkPolicy, ValueNetwork
from jaxrl.core import Agent, Budget, Clock, Env, FieldError, Metrics, Transition, field
from jaxrl.core.noise import Bits


class PQNState(NamedTuple):
    """PQN's network, its units and its count of steps."""

    online: optimizers.TrainState
    normalizer: normalization.Normalizer
    clock: Clock


class PQN(
    exploration.ExtendedExplorationSettings,
    optimizers.OptimizerSettings,
    networks.QNetworkSettings,
    Agent,
):
    """Fits a Q-network to Peng's Q(lambda) returns of the latest rollout of many instances.

    Layer normalization and the variety of the instances take the place of a target network and a
    replay buffer. So it needs little memory, and suits thousands of instances on an accelerator.
    """

    gamma: float = field(0.99, ge=0, le=1, help="Discount factor.")
    lambda_: float = field(0.8, ge=0, le=1, help="Lambda of the returns; 0 is one-step TD.")
    rollout_length: int = field(32, ge=1, le=2**16, help="Steps of each instance in a rollout.")
    epochs: int = field(4, ge=1, le=2**10, help="Passes over each rollout.")
    minibatches: int = field(8, ge=1, le=2**16, help="Gradient steps in each pass.")

    default_num_envs = 32

    def init(self, key: Array, env: Env, budget: Budget) -> PQNState:
        """Returns a random Q-network."""
        online = optimizers.init(self, key, networks.q_network(self, env), env.observation_space)
        return PQNState(
            online, normalization.init(self, env.observation_space), Clock.start(budget)
        )

    def act(
        self, state: PQNState, memory: Any, observation: Any, mask: Array | None, noise: Any
    ) -> tuple[Any, Array]:
        """Explores around the network's Q-values, by default epsilon-greedily."""
        q = self.policy(state).q_values(observation)
        return exploration.choose_extended(self, q, mask, state.clock, noise, memory)

    def learn(
        self, state: PQNState, memory: Any, transitions: Transition, noise: Array
    ) -> tuple[PQNState, Any, Metrics]:
        """Regresses the network on the returns of a `[rollout_length, num_envs]` rollout."""
        normalizer = state.normalizer.update(transitions, self.gamma)
        steps = normalization.normalize(self, normalizer, transitions)
        returns = jax.vmap(self.returns, in_axes=(None, 1), out_axes=1)(state, steps)
        samples = flatten_rollout((steps.observation, steps.action, returns))

        def update(online: optimizers.TrainState, minibatch: Array) -> tuple[Any, Array]:
            observations, actions, targets = jax.tree.map(lambda x: gather(x, minibatch), samples)

            def loss(params: Any) -> Array:
                q = jax.vmap(online.module.bind(params))(observations)
                return jnp.mean(optax.l2_loss(jax.vmap(rules.pick)(q, actions), targets))

            return optimizers.gradient_step(self, online, loss, state.clock)

        minibatches = permutations(noise).reshape(self.epochs * self.minibatches, -1)
        online, losses = jax.lax.scan(update, state.online, minibatches)
        state = PQNState(online, normalizer, state.clock.advance(returns.size))
        return state, memory, normalization.loss_metric(normalizer, jnp.mean(losses))

    def policy(self, state: PQNState) -> NetworkPolicy:
        """Returns the greedy policy of the network."""
        return NetworkPolicy(ValueNetwork.of(self, state.online, state.normalizer))

    def returns(self, state: PQNState, steps: Transition) -> Array:
        """Computes `G[t] = r + gamma * ((1 - lambda) * max Q(s') + lambda * G[t + 1])`.

        The maximum is over the legal actions. A terminated step has `G = r`. A truncated step and
        the rollout's last step bootstrap fully, from `max Q(s')`. Exploring does not cut a return.

        Args:
            state: Holds the network.
            steps: One instance's `[rollout_length]` normalized transitions.

        Returns:
            `[rollout_length]` returns.
        """
        next_q = jax.vmap(state.online.module.bind(state.online.params))(steps.next_observation)
        return rules.lambda_returns(
            steps.reward,
            self.gamma * steps.discount,
            jax.vmap(rules.best_value)(next_q, steps.next_mask),
            jnp.where(steps.ended, 0.0, self.lambda_),
        )

    def learn_noise(self, env: Env, num_envs: int) -> Bits:
        """Declares the draws for shuffling each epoch."""
        return Bits((self.epochs, self.rollout_length * num_envs))

    def initial_memory(self, state: PQNState) -> Any:
        """Starts an episode without an exploratory action to repeat."""
        return exploration.extended_memory(self)

    def act_noise(self, env: Env) -> Any:
        """Declares the draws for exploring."""
        return exploration.extended_noise(self)

    def check_env(self, env: Env) -> None:
        """Checks that the network fits `env`, and that the optimizer works."""
        networks.check_q_network(self, env)
        optimizers.check(self)

    def check_budget(self, budget: Budget) -> None:
        """Checks that a rollout divides evenly into minibatches."""
        if (steps := self.rollout_length * budget.num_envs) % self.minibatches:
            raise FieldError(
                "agent.minibatches",
                f"{self.minibatches} does not divide the {steps} steps of a rollout, "
                "which are rollout_length x num_envs.",
            )


def permutations(bits: Array) -> Array:
    """Turns `uint32[rows, n]` random words into a permutation of 0 to n - 1 for each row.

    Each index rides in the low bits of its word, since one array sorts much faster than a pair.
    That leaves about 2**32 / n random ranks, which is plenty to deal samples into minibatches.
    """
    count = bits.shape[-1]
    low = jnp.uint32((1 << (count - 1).bit_length()) - 1)
    ranked = jnp.sort(bits & ~low | jnp.arange(count, dtype=jnp.uint32)[None], stable=False)
    return jnp.int32(ranked & low)
