"""Neural fitted Q-iteration (Riedmiller, 2005)."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl import rules
from jaxrl.agents.deep_q import DeepQ
from jaxrl.agents.exploration import Explorer
from jaxrl.agents.n_step import Experience, flattened, one_step
from jaxrl.agents.neural import NeuralState, Trained
from jaxrl.agents.replay import Replay
from jaxrl.backend.indexing import gather
from jaxrl.core import Budget, Env, FieldError, Metrics, Transition, field
from jaxrl.core.fields import declarations
from jaxrl.core.noise import Bits, Key, below, draw

_FOR_PLAYING = (
    *declarations(Explorer),
    "extended",
    "hold",
    "rollout_length",
    "fits",
    "buffer_size",
)


class NFQState(NeuralState):
    replay: Replay


class NFQ(DeepQ):
    """Freezes the targets of all its data, regresses a Q-network on them, and repeats.

    With `jaxrl.fit` the data are fixed, and each iteration is one such regression. With
    `jaxrl.train` they grow: it plays a rollout, adds that to all earlier ones, and fits again.
    """

    layer_norm: bool = True
    updates: int = field(20, ge=1, le=2**16, help="Gradient updates in a regression.")
    batch_size: int = field(
        128, ge=1, le=2**20, help="Transitions in an update. Fixed data that fit are used whole."
    )
    rollout_length: int = field(64, ge=1, le=2**16, help="Steps of each instance in a new batch.")
    fits: int = field(8, ge=1, le=2**12, help="Regressions after each new batch.")
    buffer_size: int = field(
        1_000_000, ge=1, le=2**30, help="Most transitions kept. Beyond that the oldest go."
    )

    def check_budget(self, budget: Budget) -> None:
        if self.buffer_size < (batch := self.rollout_length * budget.num_envs):
            raise FieldError(
                "agent.buffer_size", f"cannot hold one new batch. Raise it to {batch} or more."
            )

    def check_data(self, env: Env, data: Transition) -> None:
        for name in set(self.changed()) & set(_FOR_PLAYING):
            raise FieldError(f"agent.{name}", "has no effect with fixed data. Remove it.")
        if data.next_mask is None and env.mask_like:
            raise FieldError("data.next_mask", "is required, since some actions may be illegal.")

    def learn_noise(self, env: Env, num_envs: int) -> Key:
        return Key((self.fits,))

    def init(self, key: Array, env: Env, budget: Budget) -> NFQState:
        batch = Transition.zeros(env, (self.rollout_length * budget.num_envs,))
        replay = Replay.empty(one_step(batch, self.gamma), min(self.buffer_size, budget.steps))
        return NFQState(**vars(super().init(key, env, budget)), replay=replay)

    def learn(
        self, state: NFQState, memory: Any, transitions: Transition, noise: Array
    ) -> tuple[NFQState, Any, Metrics]:
        steps = flattened(transitions)
        replay = state.replay.add(one_step(steps, self.gamma))
        state, losses = jax.lax.scan(
            lambda state, key: self._iterate(state, replay.sample, key), state, noise
        )
        state = state.replace(replay=replay, clock=state.clock.advance(len(steps.reward)))
        return state, memory, {"loss": jnp.mean(losses)}

    def fit(self, state: NFQState, data: Transition, noise: Array) -> tuple[NFQState, Metrics]:
        size = len(data.reward)

        def sample(bits: Array) -> Experience:
            if size <= self.batch_size:
                return one_step(data, self.gamma)
            return one_step(jax.tree.map(lambda x: gather(x, below(bits, size)), data), self.gamma)

        state, loss = self._iterate(state, sample, noise[0])
        return state.replace(clock=state.clock.advance(1)), {"loss": loss}

    def _iterate(
        self, state: NFQState, sample: Callable[[Array], Experience], key: Array
    ) -> tuple[NFQState, Array]:
        """One regression. The network is frozen, not the targets, so more data cost no more."""

        def target(item: Experience) -> Array:
            next_q: Any = state.network.apply(state.params, item.next_observation)
            reward = self.reward_scale * item.reward
            return rules.q_target(reward, item.discount, next_q, item.next_mask)

        def update(trained: Trained, key: Array) -> tuple[Trained, Array]:
            batch = sample(draw(Bits((2, self.batch_size)), key))
            targets = jax.vmap(target)(batch)
            return self.regress(state, trained, batch.observation, batch.action, targets)

        (params, optimizer_state), losses = jax.lax.scan(
            update, (state.params, state.optimizer_state), draw(Key((self.updates,)), key)
        )
        return state.replace(params=params, optimizer_state=optimizer_state), jnp.mean(losses)
