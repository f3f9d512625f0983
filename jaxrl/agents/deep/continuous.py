"""Q-learning for continuous actions: DDPG (Lillicrap et al., 2016) and NAF (Gu et al., 2016).

Both learn as DQN does, from a replay buffer and with a target network. They differ only in how they
find the best action: DDPG trains an actor to climb the critic, and NAF's Q-function is a quadratic
in the action, whose maximum is one of the network's outputs.
"""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl import rules
from jaxrl.agents.deep.continuous_networks import ActorCritic, ContinuousNetwork, Quadratic
from jaxrl.agents.deep.dqn import DQNState
from jaxrl.components import networks, normalization, optimizers, replay, target_network
from jaxrl.components.buffer import Batch
from jaxrl.components.n_step import Experience, NStepWindow
from jaxrl.components.policies import ValueNetwork
from jaxrl.core import (
    Agent,
    Box,
    Budget,
    Clock,
    Env,
    InputError,
    Metrics,
    Policy,
    Transition,
    field,
)
from jaxrl.core.noise import Normal, Uniform

BOUND_PENALTY = 0.05  # values from 0.01 to 1 all work on the pendulum


class ContinuousPolicy(Policy):
    """Takes the network's best action. Values are in the environment's reward units."""

    network: ValueNetwork

    def __call__(
        self, observation: Any, mask: Array | None = None, key: Array | None = None
    ) -> Array:
        """Returns the best action for one observation or a batch."""
        return self.network.apply(lambda q, x: q.from_unit(q.best_action(x)), observation)

    def state_values(self, observation: Any) -> Array:
        """Returns the value of the best action, for one observation or a batch."""
        return self.network(observation)

    def q_value(self, observation: Any, action: Array) -> Array:
        """Returns the value of one action, in one observation or in each of a batch."""

        def value(network: ContinuousNetwork, observation: Any) -> Array:
            one = jnp.asarray(action).reshape(network.space.shape)
            return network.q_value(observation, network.to_unit(one))

        return self.network.apply(value, observation) / self.network.reward_scale


class ContinuousQ(
    target_network.TargetNetworkSettings,
    replay.ReplaySettings,
    optimizers.OptimizerSettings,
    networks.NetworkSettings,
    Agent,
):
    """The algorithm of both agents. A subclass names its network, and may add to `action_loss`."""

    gamma: float = field(0.99, ge=0, le=1, help="Discount factor.")
    noise_std: float = field(
        0.2,
        ge=0,
        help="Standard deviation of exploration, as a fraction of half an action's range.",
    )
    noise_correlation: float = field(
        0.0, ge=0, lt=1, help="Correlation of consecutive noise; above 0 it is Ornstein-Uhlenbeck."
    )

    default_num_envs = 16
    network_class: ClassVar[type[ContinuousNetwork]]

    def init(self, key: Array, env: Env, budget: Budget) -> DQNState:
        """Returns a random network, a copy of it as the target network, and an empty buffer."""
        actions: Any = env.action_space
        module = self.network_class(networks.torso(self, env.observation_space), actions)
        online = optimizers.init(self, key, module, env.observation_space)
        window = NStepWindow.empty(env, self.n_step, budget.num_envs)
        buffer = replay.init(self, env, budget.num_envs)
        target = target_network.init(self, online)
        normalizer = normalization.init(self, env.observation_space)
        return DQNState(online, target, window, buffer, normalizer, Clock.start(budget))

    def act(
        self, state: DQNState, memory: Array, observation: Any, mask: Array | None, noise: Any
    ) -> tuple[Array, Array]:
        """Acts uniformly until learning starts, and then adds Gaussian noise to the best action."""
        network, kept = state.online.module.bind(state.online.params), self.noise_correlation
        memory = jnp.float32(kept * memory + jnp.sqrt(1 - kept**2) * noise[0])
        best = network.best_action(state.normalizer.standardizer(observation))
        unit = best + self.noise_std * memory
        waiting = state.clock.steps.as_float() < self.learning_starts * self.replay
        return memory, network.from_unit(jnp.where(waiting, 2 * noise[1] - 1, unit))

    def learn(
        self, state: DQNState, memory: Any, transitions: Transition, noise: Any
    ) -> tuple[DQNState, Any, Metrics]:
        """Stores a rollout, takes `updates` gradient steps, and updates the target network."""
        window, latest = state.window.push(transitions, self.gamma)
        buffer = None if state.buffer is None else state.buffer.add(latest)
        normalizer = state.normalizer.update(transitions, self.gamma)
        clock = state.clock.advance(steps := transitions.reward.size)
        ready = replay.can_learn(self, clock)

        def update(carry: Any, noise: Any) -> tuple[Any, Array]:
            online, buffer = carry
            batch = (
                replay.sample(self, buffer, noise, state.clock) if self.replay else Batch(latest)
            )
            items = normalization.normalize(self, normalizer, batch.experiences)

            def mean_loss(params: Any) -> tuple[Array, Any]:
                def terms(item: Experience) -> tuple[Array, Array]:
                    network = online.module.bind(params)
                    error = self.td_error(network, state.target.bind(online), item)
                    return error, self.action_loss(network, item.observation)

                errors, action_losses = jax.vmap(terms)(items)
                loss = batch.mean(replay.td_loss(self, errors))
                return loss + batch.mean(action_losses), (loss, errors)

            updated, (_, (loss, errors)) = optimizers.gradient_step(
                self, online, mean_loss, state.clock, has_aux=True, enabled=ready
            )
            buffer = replay.update_priorities(self, buffer, batch, errors, enabled=ready)
            return (updated, buffer), jnp.where(ready, loss, jnp.nan)

        (online, buffer), losses = jax.lax.scan(update, (state.online, buffer), noise, self.updates)
        target = target_network.update(self, state.target, online, steps)
        state = DQNState(online, target, window, buffer, normalizer, clock)
        return state, memory, normalization.loss_metric(normalizer, jnp.mean(losses))

    def policy(self, state: DQNState) -> ContinuousPolicy:
        """Returns the deterministic policy of the online network."""
        return ContinuousPolicy(ValueNetwork.of(self, state.online, state.normalizer))

    def td_error(self, online: Any, target: Any, item: Experience) -> Array:
        """Returns `r + discount * max Q_target(s') - Q(s, a)` for one normalized experience."""
        value = rules.td_target(item.reward, item.discount, target(item.next_observation))
        return value - online.q_value(item.observation, online.to_unit(item.action))

    def action_loss(self, online: Any, observation: Any) -> Array:
        """Pulls an action back to its bounds, beyond which no other gradient reaches it.

        With the usual tanh in place of clipping, some seeds stay saturated at one end for good.
        """
        excess = jax.nn.relu(jnp.abs(online.unclipped_action(observation)) - 1)
        return BOUND_PENALTY * jnp.sum(excess**2)

    def initial_memory(self, state: DQNState) -> Array:
        """Starts an episode with the exploration noise at 0."""
        return jnp.zeros(state.online.module.size, jnp.float32)

    def act_noise(self, env: Env) -> tuple[Normal, Uniform]:
        """Declares the draws of the Gaussian noise and of a uniform action."""
        size = math.prod(env.action_space.shape)
        return Normal((size,)), Uniform((size,))

    def learn_noise(self, env: Env, num_envs: int) -> Any:
        """Declares the draws for sampling the replay buffer."""
        return replay.sample_noise(self, num_envs)

    def check_env(self, env: Env) -> None:
        """Checks that actions are continuous and bounded, and the network and the optimizer."""
        space = env.action_space
        if not (isinstance(space, Box) and space.bounded.all() and space.dtype.kind == "f"):
            raise InputError(f"it needs continuous actions with finite bounds, not {space}.")
        networks.check_torso(self, env.observation_space)
        optimizers.check(self)

    def check_budget(self, budget: Budget) -> None:
        """Checks that learning starts within `budget`."""
        replay.check_budget(self, budget)


class DDPG(ContinuousQ):
    """Q-learning for continuous actions, in which an actor network learns to find the best one."""

    network_class = ActorCritic

    def action_loss(self, online: Any, observation: Any) -> Array:
        """Adds minus the critic's value of the actor's action. Only the actor gets its gradient."""
        critic = online.clone().bind(jax.lax.stop_gradient(online.variables))
        value = critic.q_value(observation, online.best_action(observation))
        return super().action_loss(online, observation) - value


class NAF(ContinuousQ):
    """Q-learning for continuous actions, with values that are quadratic in the action."""

    network_class = Quadratic
