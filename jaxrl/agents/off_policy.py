"""The learner of DQN, DDPG and NAF: replay, n-step targets and a target network."""

import abc
import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrl.agents.n_step import Experience, Pending, fold
from jaxrl.agents.neural import Neural, NeuralState, Trained
from jaxrl.agents.priorities import Priorities, depth
from jaxrl.agents.replay import Replay, slots_for
from jaxrl.core import Budget, Env, FieldError, Metrics, Transition, field, schedules
from jaxrl.core.noise import Bits, Uniform

LOWEST_ERROR = 1e-3  # so that every experience may be drawn again
POLYAK = 0.02  # the default step of a target network that moves after every collection


class OffPolicyState(NeuralState):
    """The parts of a switch that is off are None."""

    pending: Pending  # the last n - 1 steps, which are not in the replay yet
    replay: Replay | None
    priorities: Priorities | None
    target_params: Any
    target_phase: Array  # steps since the target network last moved


class OffPolicy(Neural):
    """A subclass gives the network, the acting, and the error of one experience."""

    n_step: int = field(3, ge=1, le=64, help="Rewards in a target before it bootstraps.")
    huber_delta: float = field(1.0, gt=0, help="Error at which the loss turns linear.")
    rollout_length: int = field(1, ge=1, le=2**16, help="Steps of each instance in a collection.")
    updates: int = field(1, ge=1, le=2**12, help="Gradient updates for each collection.")

    replay: bool = field(True, help="Learn from stored steps, not from the latest collection.")
    buffer_size: int = field(50_000, ge=1, le=2**30, help="Transitions that the replay holds.")
    batch_size: int = field(128, ge=1, le=2**20, help="Transitions in an update.")
    learning_starts: int = field(
        1000, ge=0, le=2**30, static=False, help="Steps before the first update."
    )

    prioritized: bool = field(False, help="Replay a step more often the larger its last error.")
    priority_exponent: float = field(0.6, ge=0, le=1, help="Power of the error; 0 is uniform.")
    importance_exponent: float = field(
        0.4,
        ge=0,
        le=1,
        help="Share of the resulting bias that is undone. It rises to 1 by the end.",
    )

    target_network: bool = field(True, help="Take targets from a slower copy of the network.")
    target_period: int = field(
        1,
        ge=1,
        le=2**30,
        static=False,
        help="Steps between moves of the target network, which moves at most once a collection.",
    )
    target_step_size: float | None = field(
        None,
        gt=0,
        le=1,
        follows="target_period",
        help="Polyak coefficient (tau). By default 0.02, or with a target_period 1: a hard copy.",
    )

    @abc.abstractmethod
    def error(self, online: Any, target: Any, item: Experience) -> Array:
        """The target less the estimate, from two bound networks. The reward is scaled already."""

    def other_loss(self, online: Any, item: Experience) -> Any:
        return 0.0

    def unused(self) -> dict[str, str]:
        priority = ("priority_exponent", "importance_exponent")
        parts = {
            "prioritized": priority,
            "replay": ("buffer_size", "batch_size", "learning_starts", "prioritized", *priority),
            "target_network": ("target_period", "target_step_size"),
        }
        return super().unused() | {x: y for y in parts if not getattr(self, y) for x in parts[y]}

    def validate(self) -> None:
        if self.replay and self.batch_size > self.buffer_size:
            raise FieldError(
                "batch_size",
                f"{self.batch_size} is more than the replay holds. "
                f"Lower it to {self.buffer_size}, or raise buffer_size.",
            )

    def check_budget(self, budget: Budget) -> None:
        collection = self.rollout_length * budget.num_envs
        if self.replay and self.buffer_size < collection:
            raise FieldError(
                "agent.buffer_size",
                f"{self.buffer_size} cannot hold one collection. Raise it to {collection} or more.",
            )
        needed = self._steps_for_a_batch(budget.num_envs)
        if self.replay and isinstance(self.learning_starts, int):  # unknown while traced
            needed = max(needed, self.learning_starts)
        if budget.steps < needed:
            raise FieldError(
                "steps",
                f"{budget.steps} end before the first update. Raise them to {needed} or more"
                + (
                    ", or lower agent.learning_starts and agent.batch_size." if self.replay else "."
                ),
            )

    def learn_noise(self, env: Env, num_envs: int) -> Any:
        if self.replay and self.prioritized:
            slots = slots_for(self.buffer_size, self.rollout_length * num_envs)
            return Uniform((self.updates, depth(slots), self.batch_size))
        return Bits((self.updates, 2, self.batch_size)) if self.replay else ()

    def init(self, key: Array, env: Env, budget: Budget) -> OffPolicyState:
        state = super().init(key, env, budget)
        pending = Pending.blank(Transition.zeros(env, (self.n_step - 1, budget.num_envs)))
        replay = priorities = None
        if self.replay:
            collection = Transition.zeros(env, (self.rollout_length, budget.num_envs))
            _, experiences = fold(pending, collection, self.gamma)
            replay = Replay.empty(experiences, self.buffer_size, skip=pending.ended.size)
            priorities = Priorities.empty(replay.slots) if self.prioritized else None
        return OffPolicyState(
            **vars(state),
            pending=pending,
            replay=replay,
            priorities=priorities,
            target_params=state.params if self.target_network else None,
            target_phase=jnp.int32(0),
        )

    def learn(
        self, state: OffPolicyState, memory: Any, transitions: Transition, noise: Any
    ) -> tuple[OffPolicyState, Any, Metrics]:
        steps = transitions.reward.size
        pending, latest = fold(state.pending, transitions, self.gamma)
        state, clock = self._store(state, latest), state.clock.advance(steps)
        ready = clock.steps.as_float() >= self._steps_for_a_batch(transitions.reward.shape[1])
        ready &= clock.steps.as_float() >= self.learning_starts * self.replay

        start = (state.params, state.optimizer_state), state.priorities
        ((params, optimizer_state), priorities), losses = jax.lax.scan(
            functools.partial(self._update, state, latest, ready), start, noise, self.updates
        )
        state = state.replace(
            params=params,
            optimizer_state=optimizer_state,
            priorities=priorities,
            pending=pending,
            clock=clock,
        )
        return self._move_target(state, steps), memory, {"loss": jnp.mean(losses)}

    def loss(
        self, params: Any, state: OffPolicyState, batch: Experience, weights: Any = 1.0
    ) -> tuple[Array, tuple[Array, Array]]:
        """What is descended; then its part that is about values, and each experience's error."""

        def terms(item: Experience) -> tuple[Array, Any]:
            online = state.network.bind(params)
            target = state.network.bind(state.target_params) if self.target_network else online
            item = item._replace(reward=self.reward_scale * item.reward)
            return self.error(online, target, item), self.other_loss(online, item)

        errors, others = jax.vmap(terms)(batch)
        loss = jnp.mean(weights * optax.huber_loss(errors, delta=self.huber_delta))
        return loss + jnp.mean(weights * others), (loss, errors)

    def _store(self, state: OffPolicyState, latest: Experience) -> OffPolicyState:
        if state.replay is None:
            return state
        replay, priorities = state.replay.add(latest), state.priorities
        if priorities is not None:  # new experiences come first, until their errors are known
            slots, held = replay.touched(len(latest.reward))
            priorities = priorities.set(slots, jnp.where(held, priorities.highest, 0.0))
        return state.replace(replay=replay, priorities=priorities)

    def _update(
        self,
        state: OffPolicyState,
        latest: Experience,
        ready: Array,
        carry: tuple[Trained, Priorities | None],
        noise: Any,
    ) -> tuple[Any, Array]:
        old, priorities = carry
        batch, weights = latest, jnp.float32(1)
        if state.replay is not None and priorities is not None:
            slots = priorities.sample(noise)
            batch, before = state.replay.at(slots), priorities.of(slots)
            power = schedules.linear(self.importance_exponent, 1.0, 1.0, state.clock.progress)
            weights = (before.min() / before) ** power
        elif state.replay is not None:
            batch = state.replay.sample(noise)

        new, (loss, errors) = self.descend(
            lambda params: self.loss(params, state, batch, weights), old, state.clock
        )
        if priorities is not None:
            after = (jnp.abs(errors) + LOWEST_ERROR) ** self.priority_exponent
            priorities = priorities.set(slots, jnp.where(ready, after, before))
        # A select and not `lax.cond`, which under `vmap` would copy the replay.
        return (optax.tree.where(ready, new, old), priorities), jnp.where(ready, loss, jnp.nan)

    def _move_target(self, state: OffPolicyState, steps: int) -> OffPolicyState:
        if not self.target_network:
            return state
        phase, due = schedules.periodic(state.target_phase, steps, self.target_period)
        usual = jnp.where(self.target_period > 1, 1.0, POLYAK)
        step_size = jnp.where(
            due, usual if self.target_step_size is None else self.target_step_size, 0.0
        )
        target_params = optax.incremental_update(state.params, state.target_params, step_size)
        return state.replace(target_params=target_params, target_phase=phase)

    def _steps_for_a_batch(self, num_envs: int) -> int:
        batch = self.batch_size if self.replay else self.rollout_length * num_envs
        return batch + (self.n_step - 1) * num_envs
