"""Neural fitted Q-iteration, NFQ (Riedmiller, 2005).

One iteration freezes the network, and then takes `updates` gradient steps on half the mean squared
difference between Q(s, a) and the frozen network's `r + gamma * max Q(s')`, on uniform minibatches.
Observations are standardized and rewards scaled by statistics of all the data.

When NFQ gathers the data itself, it stores returns of up to `n_step` rewards in place of r. With a
single reward, a thousand iterations compound the bias of the maximum: cart-pole's values double.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrl import rules
from jaxrl.backend.indexing import gather
from jaxrl.components import exploration, n_step, networks, normalization, optimizers, replay
from jaxrl.components.buffer import ReplayBuffer
from jaxrl.components.n_step import Experience, NStepWindow
from jaxrl.components.policies import NetworkPolicy, ValueNetwork
from jaxrl.core import Agent, Budget, Clock, Env, FieldError, Metrics, Transition, field
from jaxrl.core.fields import declarations
from jaxrl.core.noise import Bits, Key, below, draw


class NFQState(NamedTuple):
    """NFQ's network and the data that it has gathered."""

    online: optimizers.TrainState
    window: NStepWindow
    buffer: ReplayBuffer
    normalizer: normalization.Normalizer
    clock: Clock


class NFQ(
    exploration.ExtendedExplorationSettings,
    n_step.NStepSettings,
    optimizers.OptimizerSettings,
    networks.QNetworkSettings,
    Agent,
):
    """Freezes the targets of all its data, regresses a Q-network on them, and repeats.

    With `jaxrl.fit` the data are fixed, and each iteration is one such regression. With
    `jaxrl.train` they grow: it plays a rollout, adds that to all earlier ones, and fits again.
    """

    gamma: float = field(0.99, ge=0, le=1, help="Discount factor.")
    updates: int = field(20, ge=1, le=2**16, help="Gradient steps in each regression.")
    batch_size: int = field(
        128, ge=1, le=2**20, help="Minibatch size. Fixed data that are no larger are used whole."
    )
    rollout_length: int = field(64, ge=1, le=2**16, help="Steps of each instance in a rollout.")
    fits: int = field(8, ge=1, le=2**12, help="Regressions after each rollout.")
    buffer_size: int = field(
        1_000_000, ge=1, le=2**30, help="Most transitions kept. Beyond that the oldest are dropped."
    )

    default_num_envs = 16

    def init(self, key: Array, env: Env, budget: Budget) -> NFQState:
        """Returns a random Q-network and no data."""
        online = optimizers.init(self, key, networks.q_network(self, env), env.observation_space)
        rollout = Experience.of(Transition.zeros(env, (self.rollout_length * budget.num_envs,)), 0)
        window = NStepWindow.empty(env, self.n_step, budget.num_envs)
        buffer = ReplayBuffer.empty(rollout, min(self.buffer_size, budget.steps), window.ended.size)
        normalizer = normalization.init(self, env.observation_space)
        return NFQState(online, window, buffer, normalizer, Clock.start(budget))

    def act(
        self, state: NFQState, memory: Any, observation: Any, mask: Array | None, noise: Any
    ) -> tuple[Any, Array]:
        """Explores around the network's Q-values, by default epsilon-greedily."""
        q = self.policy(state).q_values(observation)
        return exploration.choose_extended(self, q, mask, state.clock, noise, memory)

    def learn(
        self, state: NFQState, memory: Any, transitions: Transition, noise: Array
    ) -> tuple[NFQState, Any, Metrics]:
        """Adds a rollout to the data, and runs `fits` iterations on all of them."""
        cut = n_step.cuts(self, self.policy(state), transitions)
        window, latest = state.window.push(transitions, self.gamma, cut)
        buffer = state.buffer.add(latest)
        normalizer = state.normalizer.update(transitions, self.gamma)

        def sample(bits: Array) -> Experience:
            return buffer.sample(bits).experiences

        def iterate(online: optimizers.TrainState, key: Array) -> tuple[Any, Array]:
            return self._iterate(online, normalizer, sample, state.clock, key)

        online, losses = jax.lax.scan(iterate, state.online, noise)
        online = optax.tree.where(buffer.size > 0, online, state.online)  # if no return is complete
        clock = state.clock.advance(transitions.reward.size)
        state = NFQState(online, window, buffer, normalizer, clock)
        return state, memory, normalization.loss_metric(normalizer, jnp.mean(losses))

    def fit(self, state: NFQState, data: Transition, noise: Array) -> tuple[NFQState, Metrics]:
        """Runs one iteration on `[samples]` fixed transitions. The first takes their statistics."""
        first, size = state.clock.progress == 0, len(data.reward)
        normalizer = jax.lax.cond(
            first, lambda x: x.update(data, self.gamma), lambda x: x, state.normalizer
        )

        def sample(bits: Array) -> Experience:
            steps = data
            if size > self.batch_size:
                steps = jax.tree.map(lambda x: gather(x, below(bits, size)), data)
            return Experience.of(steps, self.gamma)

        online, loss = self._iterate(state.online, normalizer, sample, state.clock, noise[0])
        state = state._replace(online=online, normalizer=normalizer, clock=state.clock.advance(1))
        return state, normalization.loss_metric(normalizer, loss)

    def policy(self, state: NFQState) -> NetworkPolicy:
        """Returns the greedy policy of the network."""
        return NetworkPolicy(ValueNetwork.of(self, state.online, state.normalizer))

    def _iterate(
        self,
        frozen: optimizers.TrainState,
        normalizer: normalization.Normalizer,
        sample: Callable[[Array], Any],
        clock: Clock,
        key: Array,
    ) -> tuple[optimizers.TrainState, Array]:
        """Runs one regression. Targets are computed per minibatch, so more data cost no more."""

        def update(online: optimizers.TrainState, key: Array) -> tuple[Any, Array]:
            batch = sample(draw(Bits((2, self.batch_size)), key))
            batch = normalization.normalize(self, normalizer, batch)
            next_q = jax.vmap(frozen.module.bind(frozen.params))(batch.next_observation)
            targets = jax.vmap(rules.q_target)(
                batch.reward, batch.discount, next_q, batch.next_mask
            )

            def loss(params: Any) -> Array:
                q = jax.vmap(online.module.bind(params))(batch.observation)
                return jnp.mean(optax.l2_loss(jax.vmap(rules.pick)(q, batch.action), targets))

            return optimizers.gradient_step(self, online, loss, clock)

        online, losses = jax.lax.scan(update, frozen, draw(Key((self.updates,)), key))
        return online, jnp.mean(losses)

    def learn_noise(self, env: Env, num_envs: int) -> Key:
        """Declares a key for each regression."""
        return Key((self.fits,))

    def initial_memory(self, state: NFQState) -> Any:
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
        """Checks that the buffer holds a rollout."""
        replay.check_capacity(self.buffer_size, self.rollout_length * budget.num_envs)

    def check_data(self, env: Env, data: Transition) -> None:
        """Refuses the fields that concern playing, and data without a mask that is needed."""
        playing = {"rollout_length", "fits", "buffer_size", *declarations(n_step.NStepSettings)}
        playing |= declarations(exploration.ExtendedExplorationSettings).keys()
        playing -= {"n_step"} if self.n_step == 1 else set()  # Fixed data give one-step targets.
        for name in sorted(set(self.changed()) & playing):
            raise FieldError(f"agent.{name}", "has no effect with fixed data. Remove it.")
        if data.next_mask is None and env.mask_like:
            raise FieldError("data.next_mask", "is required, since some actions may be illegal.")
