"""Deep Q-learning (Mnih et al., 2015), with Double DQN and n-step targets as switches."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import linen as nn
from flax import struct
from jax import Array

from jaxrl import rules
from jaxrl.agents.exploration import Explorer
from jaxrl.agents.n_step import Experience, Pending, fold
from jaxrl.agents.networks import QNetwork
from jaxrl.agents.policies import NetworkPolicy, count_actions
from jaxrl.agents.replay import Replay
from jaxrl.core import Budget, Clock, Env, FieldError, Metrics, Transition, field, schedules
from jaxrl.core.noise import Bits, sample


class DQNState(struct.PyTreeNode):
    network: nn.Module = struct.field(pytree_node=False)
    params: Any
    target_params: Any
    optimizer_state: optax.OptState
    replay: Replay
    pending: Pending  # the last n - 1 steps, which are not in the replay yet
    clock: Clock
    target_phase: Array  # steps since the target network last moved


class DQN(Explorer):
    """Fits a Q-network to replayed experience, with targets from a slower copy of itself."""

    gamma: float = field(0.99, ge=0, le=1, help="Discount for each step.")
    n_step: int = field(3, ge=1, le=64, help="Rewards in a target before it bootstraps.")
    double: bool = field(True, help="Choose a target's action by the online network.")
    reward_scale: float = field(0.1, gt=0, help="Factor on rewards while learning.")
    hidden_sizes: tuple[int, ...] = field((64, 64), ge=1, le=2**14, help="Widths of ReLU layers.")

    learning_rate: float = field(2e-3, gt=0, help="Adam's step size at the start.")
    learning_rate_decay: float = field(
        0.95, ge=0, le=1, help="Share of the learning rate that is lost, linearly, by the end."
    )
    max_gradient_norm: float = field(10.0, gt=0, help="Longer gradients are scaled down to this.")
    huber_delta: float = field(1.0, gt=0, help="Error at which the loss turns linear.")

    buffer_size: int = field(50_000, ge=1, le=2**30, help="Transitions that the replay holds.")
    batch_size: int = field(128, ge=1, le=2**20, help="Transitions in an update.")
    learning_starts: int = field(
        1000, ge=0, le=2**30, static=False, help="Steps before the first update."
    )
    rollout_length: int = field(1, ge=1, le=2**16, help="Steps of each instance in a collection.")
    updates: int = field(1, ge=1, le=2**12, help="Gradient updates for each collection.")

    target_period: int = field(
        1, ge=1, le=2**30, static=False, help="Steps between moves of the target network."
    )
    target_step_size: float = field(
        0.02, gt=0, le=1, help="Share of the way that it then moves: 1 is a hard copy, less Polyak."
    )

    epsilon: float = 0.03
    epsilon_decay: float = 0.2

    default_num_envs = 16

    def validate(self) -> None:
        if self.batch_size > self.buffer_size:
            raise FieldError(
                "batch_size",
                f"{self.batch_size} is more than the replay holds. "
                f"Lower it to {self.buffer_size}, or raise buffer_size.",
            )

    def check_env(self, env: Env) -> None:
        count_actions(env)

    def check_budget(self, budget: Budget) -> None:
        collection = self.rollout_length * budget.num_envs
        if self.buffer_size < collection:
            raise FieldError(
                "agent.buffer_size",
                f"{self.buffer_size} cannot hold one collection. Raise it to {collection} or more.",
            )
        needed = self.batch_size + (self.n_step - 1) * budget.num_envs
        if isinstance(self.learning_starts, int):  # unknown while traced
            needed = max(needed, self.learning_starts)
        if budget.steps < needed:
            raise FieldError(
                "steps",
                f"{budget.steps} end before the first update. Raise them to {needed} or more, "
                "or lower agent.learning_starts and agent.batch_size.",
            )

    def learn_noise(self, env: Env, num_envs: int) -> Bits:
        return Bits((self.updates, 2, self.batch_size))

    def init(self, key: Array, env: Env, budget: Budget) -> DQNState:
        network = QNetwork(env.observation_space, self.hidden_sizes, count_actions(env))
        params = network.init(key, Transition.blank(env).observation)
        pending = Pending.blank(Transition.blank(env, (self.n_step - 1, budget.num_envs)))
        collection = Transition.blank(env, (self.rollout_length, budget.num_envs))
        _, experiences = fold(pending, collection, self.gamma)
        return DQNState(
            network=network,
            params=params,
            target_params=params,
            optimizer_state=self._optimizer(self.learning_rate).init(params),
            replay=Replay.empty(experiences, self.buffer_size, skip=pending.ended.size),
            pending=pending,
            clock=Clock.start(budget),
            target_phase=jnp.int32(0),
        )

    def act(
        self, state: DQNState, memory: Any, observation: Array, mask: Array | None, noise: Array
    ) -> tuple[Any, Array]:
        q = self.policy(state).q_values(observation)
        return memory, sample(self.explore(q, mask, state.clock), noise)

    def learn(
        self, state: DQNState, memory: Any, transitions: Transition, noise: Array
    ) -> tuple[DQNState, Any, Metrics]:
        steps = transitions.reward.size
        pending, experiences = fold(state.pending, transitions, self.gamma)
        replay, clock = state.replay.add(experiences), state.clock.advance(steps)
        ready = (replay.size >= self.batch_size) & (clock.steps.as_float() >= self.learning_starts)
        decay = schedules.linear(1.0, 1 - self.learning_rate_decay, 1.0, state.clock.progress)
        optimizer = self._optimizer(self.learning_rate * decay)

        def update(old: tuple[Any, Any], bits: Array) -> tuple[tuple[Any, Any], Array]:
            params, optimizer_state = old
            loss, gradient = jax.value_and_grad(self._loss)(params, state, replay.sample(bits))
            change, optimizer_state = optimizer.update(gradient, optimizer_state)
            new = optax.apply_updates(params, change), optimizer_state
            # A select and not `lax.cond`, which under `vmap` would copy the replay.
            return optax.tree.where(ready, new, old), jnp.where(ready, loss, jnp.nan)

        (params, optimizer_state), losses = jax.lax.scan(
            update, (state.params, state.optimizer_state), noise
        )
        target_phase, due = schedules.periodic(state.target_phase, steps, self.target_period)
        step_size = jnp.where(due, self.target_step_size, 0.0)
        state = state.replace(
            params=params,
            target_params=optax.incremental_update(params, state.target_params, step_size),
            optimizer_state=optimizer_state,
            replay=replay,
            pending=pending,
            clock=clock,
            target_phase=target_phase,
        )
        return state, memory, {"loss": jnp.mean(losses)}

    def policy(self, state: DQNState) -> NetworkPolicy:
        return NetworkPolicy(state.network, state.params, jnp.float32(self.reward_scale))

    def _loss(self, params: Any, state: DQNState, batch: Experience) -> Array:
        def error(item: Experience) -> Array:
            q: Any = state.network.apply
            reward = self.reward_scale * item.reward
            next_q = q(state.target_params, item.next_observation)
            if self.double:
                selector_q = q(params, item.next_observation)
                target = rules.double_q_target(
                    reward, item.discount, next_q, selector_q, item.next_mask
                )
            else:
                target = rules.q_target(reward, item.discount, next_q, item.next_mask)
            return target - rules.pick(q(params, item.observation), item.action)

        return jnp.mean(optax.huber_loss(jax.vmap(error)(batch), delta=self.huber_delta))

    def _optimizer(self, learning_rate: Any) -> optax.GradientTransformation:
        clip = optax.clip_by_global_norm(self.max_gradient_norm)
        return optax.flatten(optax.chain(clip, optax.adam(learning_rate)))
