"""The deep Q-network (Mnih et al., 2015).

The agent acts epsilon-greedily, with an epsilon that decays linearly, and repeats a random action
for another step with probability `hold`. After every `rollout_length` steps of each instance:

1. It folds the steps into n-step experiences and stores them in the replay buffer. An experience
   ends with its episode, or before an action whose value was below the best. It bootstraps unless
   the episode terminated. The steps also update the running statistics by which observations are
   standardized and rewards scaled. The network is left to follow a change of that scale.
2. Once `learning_starts` steps have passed and a minibatch is stored, it repeats `updates` times:
   sample a minibatch, normalize it, compute each experience's TD target, and take a gradient step
   on half the mean squared TD error. A step is Adam's, with a clipped gradient and a linearly
   decaying learning rate.
3. It moves the target network toward the online network by Polyak averaging, or copies the online
   network once in each `target_period`.

For a variant, subclass `DQN` and override `td_target`, `loss`, `sample` or `build_network`.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array

from jaxrl import rules
from jaxrl.components import (
    exploration,
    n_step,
    networks,
    normalization,
    optimizers,
    replay,
    target_network,
)
from jaxrl.components.buffer import Batch, ReplayBuffer
from jaxrl.components.n_step import Experience, NStepWindow
from jaxrl.components.policies import NetworkPolicy, ValueNetwork
from jaxrl.core import Agent, Budget, Clock, Env, Metrics, Transition, field
from jaxrl.core.noise import Key
from jaxrl.core.tracing import expect_shapes


class DQNState(NamedTuple):
    """What DQN learns and stores. The buffer is None if replay is switched off."""

    online: optimizers.TrainState
    target: target_network.TargetNetwork
    window: NStepWindow
    buffer: ReplayBuffer | None
    normalizer: normalization.Normalizer
    clock: Clock


class DQN(
    exploration.ExtendedExplorationSettings,
    target_network.TargetNetworkSettings,
    n_step.NStepSettings,
    replay.ReplaySettings,
    optimizers.OptimizerSettings,
    networks.QNetworkSettings,
    Agent,
):
    """Fits a Q-network to replayed experience, with targets from a slow copy of itself.

    Each improvement is a switch, and so are the replay buffer and the target network. With neither
    of those and n_step=1, it is online Q-learning with a network.
    """

    gamma: float = field(0.99, ge=0, le=1, help="Discount factor.")
    double: bool = field(
        True,
        only_if={"target_network": True},
        help="Double DQN: the online network chooses the action that the target network values.",
    )

    default_num_envs = 16

    def init(self, key: Array, env: Env, budget: Budget) -> DQNState:
        """Returns a random network, a copy of it as the target network, and an empty buffer."""
        online = optimizers.init(self, key, self.build_network(env), env.observation_space)
        window = NStepWindow.empty(env, self.n_step, budget.num_envs)
        buffer = replay.init(self, env, budget.num_envs)
        target = target_network.init(self, online)
        normalizer = normalization.init(self, env.observation_space)
        return DQNState(online, target, window, buffer, normalizer, Clock.start(budget))

    def act(
        self, state: DQNState, memory: Any, observation: Any, mask: Array | None, noise: Any
    ) -> tuple[Any, Array]:
        """Explores around the online network's Q-values, by default epsilon-greedily."""
        q = self.policy(state).q_values(observation)
        return exploration.choose_extended(self, q, mask, state.clock, noise, memory)

    def learn(
        self, state: DQNState, memory: Any, transitions: Transition, noise: Any
    ) -> tuple[DQNState, Any, Metrics]:
        """Stores a rollout, takes `updates` gradient steps, and updates the target network."""
        cut = n_step.cuts(self, self.policy(state), transitions)
        window, latest = state.window.push(transitions, self.gamma, cut)
        buffer = None if state.buffer is None else state.buffer.add(latest)
        normalizer = state.normalizer.update(transitions, self.gamma)
        clock = state.clock.advance(steps := transitions.reward.size)
        ready = replay.can_learn(self, clock)

        def update(carry: Any, noise: Any) -> tuple[Any, Array]:
            online, buffer = carry
            batch = self.sample(buffer, noise, state.clock) if self.replay else Batch(latest)
            items = normalization.normalize(self, normalizer, batch.experiences)

            def mean_loss(params: Any) -> tuple[Array, Array]:
                def loss(item: Experience) -> Any:
                    pair = self.loss(online.module.bind(params), state.target.bind(online), item)
                    return expect_shapes(pair, ((), ()), "`loss` should return two scalars")

                losses, errors = jax.vmap(loss)(items)
                return batch.mean(losses), errors

            updated, (loss, errors) = optimizers.gradient_step(
                self, online, mean_loss, state.clock, has_aux=True, enabled=ready
            )
            buffer = replay.update_priorities(self, buffer, batch, errors, enabled=ready)
            return (updated, buffer), jnp.where(ready, loss, jnp.nan)

        (online, buffer), losses = jax.lax.scan(update, (state.online, buffer), noise, self.updates)
        target = target_network.update(self, state.target, online, steps)
        state = DQNState(online, target, window, buffer, normalizer, clock)
        return state, memory, normalization.loss_metric(normalizer, jnp.mean(losses))

    def policy(self, state: DQNState) -> NetworkPolicy:
        """Returns the greedy policy of the online network."""
        return NetworkPolicy(ValueNetwork.of(self, state.online, state.normalizer))

    def build_network(self, env: Env) -> nn.Module:
        """Returns the Flax module whose `__call__` maps one observation to `[actions]` Q-values."""
        return networks.q_network(self, env)

    def sample(self, buffer: ReplayBuffer, noise: Any, clock: Clock) -> Batch:
        """Samples a minibatch with replacement: uniformly, or by priority if `prioritized`.

        Args:
            buffer: The replay buffer, which includes the latest rollout.
            noise: In a subclass's override, a JAX key. DQN itself declares its draws in bulk.
            clock: The progress of training, for schedules.

        Returns:
            The `[batch_size]` experiences, with the weights of their losses.
        """
        return replay.sample(self, buffer, noise, clock)

    def td_target(self, online: Any, target: Any, item: Experience) -> Array:
        """Computes the value that Q(s, a) should have. No gradient flows through it.

        Args:
            online: The online network, as a function from one observation to `[actions]` values.
            target: The target network likewise, or the online one if `target_network` is off.
            item: One n-step experience, with standardized observations. Its `reward` is the
                discounted sum of its k <= n scaled rewards. Its `discount` is gamma**k, 0 if the
                episode terminated, and negative if the opponent moves next.

        Returns:
            The scalar `reward + discount * target(s')[a']`, where a' is the best legal action by
                the online network if `double`, and otherwise by the target network.
        """
        reward, discount, mask = item.reward, item.discount, item.next_mask
        next_q = target(item.next_observation)
        if self.double and self.target_network:
            selector_q = online(item.next_observation)
            return rules.double_q_target(reward, discount, next_q, selector_q, mask)
        return rules.q_target(reward, discount, next_q, mask)

    def loss(self, online: Any, target: Any, item: Experience) -> tuple[Array, Array]:
        """Computes half the square of one experience's TD error, or its Huber loss.

        Args:
            online: The online network, through which the gradient flows.
            target: The target network, through which it does not.
            item: One n-step experience, as for `td_target`.

        Returns:
            The scalar loss, and the scalar error whose size sets the experience's priority.
        """
        td_target = jax.lax.stop_gradient(self.td_target(online, target, item))
        expect_shapes(td_target, (), "`td_target` should return a scalar")
        error = td_target - rules.pick(online(item.observation), item.action)
        return replay.td_loss(self, error), error

    def initial_memory(self, state: DQNState) -> Any:
        """Starts an episode without an exploratory action to repeat."""
        return exploration.extended_memory(self)

    def act_noise(self, env: Env) -> Any:
        """Declares the draws for exploring."""
        return exploration.extended_noise(self)

    def learn_noise(self, env: Env, num_envs: int) -> Any:
        """Declares the draws for `sample`, with a leading axis of `updates`."""
        overridden = type(self).sample is not DQN.sample
        return Key((self.updates,)) if overridden else replay.sample_noise(self, num_envs)

    def check_env(self, env: Env) -> None:
        """Checks that the network fits `env`, and that the optimizer works."""
        networks.check_q_network(self, env)
        optimizers.check(self)

    def check_budget(self, budget: Budget) -> None:
        """Checks that learning starts within `budget`."""
        replay.check_budget(self, budget)
