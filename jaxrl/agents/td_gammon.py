"""TD-Gammon (Tesauro, 1995), for any environment with afterstates."""

from typing import Any, Literal

import jax
import jax.numpy as jnp
import optax
from flax import linen as nn
from flax import struct
from jax import Array

from jaxrl import rules
from jaxrl.agents.afterstates import AfterstatePolicy, afterstate_space
from jaxrl.agents.exploration import Explorer
from jaxrl.agents.networks import Head
from jaxrl.agents.neural import Neural, NeuralState
from jaxrl.backend import matmul_precision
from jaxrl.core import Budget, Env, Metrics, Space, Transition, field
from jaxrl.core.noise import sample


class ValuePolicy(AfterstatePolicy):
    network: nn.Module = struct.field(pytree_node=False)
    params: Any
    reward_scale: Array

    @matmul_precision()
    def value(self, afterstate: Array) -> Array:
        return self.network.bind(self.params)(afterstate)[0] / self.reward_scale


class TDGammonState(NeuralState):
    env: Env
    pending: Transition  # [1, num_envs]: the last step, whose target needs the move after it


class TDGammon(Explorer, Neural):
    """Fits a network to the values of afterstates by TD(lambda), and takes the best-valued action.

    It takes the forward view: one gradient step on the lambda-returns of a rollout of all
    instances. By default it does not explore, which the dice do for it.
    """

    gamma: float = 1.0
    reward_scale: float = 1.0
    hidden_sizes: tuple[int, ...] = (80,)
    exploration: Literal["epsilon-greedy", "boltzmann", "greedy"] = "greedy"
    lambda_: float = field(0.7, ge=0, le=1, help="Weight of later rewards against the next value.")
    rollout_length: int = field(8, ge=1, le=2**16, help="Steps of each instance in an update.")

    def input_space(self, env: Env) -> Space:
        return afterstate_space(env)

    def learn_noise(self, env: Env, num_envs: int) -> tuple[()]:
        return ()

    def build(self, env: Env) -> nn.Module:
        return Head(self.torso(env), 1)

    def init(self, key: Array, env: Env, budget: Budget) -> TDGammonState:
        blank = Transition.zeros(env, (1, budget.num_envs))
        return TDGammonState(
            **vars(super().init(key, env, budget)),
            env=jax.tree.map(jnp.asarray, env),
            pending=blank._replace(mask=None, next_mask=None, truncated=~blank.truncated),
        )

    def policy(self, state: TDGammonState) -> ValuePolicy:
        return ValuePolicy(state.env, state.network, state.params, jnp.float32(self.reward_scale))

    def act(
        self,
        state: TDGammonState,
        memory: Any,
        observation: Array,
        mask: Array | None,
        noise: Array,
    ) -> tuple[Any, Array]:
        q = self.policy(state).q_values(observation, mask)
        return memory, sample(self.explore(q, mask, state.clock), noise)

    def learn(
        self, state: TDGammonState, memory: Any, transitions: Transition, noise: tuple[()]
    ) -> tuple[TDGammonState, Any, Metrics]:
        latest = transitions._replace(mask=None, next_mask=None)
        steps = jax.tree.map(lambda *both: jnp.concatenate(both), state.pending, latest)

        def loss(params: Any) -> tuple[Array, Array]:
            errors = jax.vmap(self.errors, (None, 1))(
                self.policy(state.replace(params=params)), steps
            )
            return (jnp.mean(optax.l2_loss(self.reward_scale * errors)),) * 2

        trained = state.params, state.optimizer_state
        (params, optimizer_state), value = self.descend(loss, trained, state.clock)
        state = state.replace(
            params=params,
            optimizer_state=optimizer_state,
            clock=state.clock.advance(latest.reward.size),
            pending=jax.tree.map(lambda x: x[-1:], latest),
        )
        return state, memory, {"loss": value}

    def errors(self, policy: AfterstatePolicy, steps: Transition) -> Array:
        """The lambda-return less the value, for all but the last of one instance's steps."""
        q = jax.vmap(policy.q_value)(steps.observation, steps.action)
        known = jax.tree.map(lambda x: x[:-1], steps)
        # No move follows a step that is cut off, so its return is its own value.
        returns = rules.lambda_returns(
            jnp.where(known.truncated, q[:-1], known.reward),
            jnp.where(known.truncated, 0.0, self.gamma * known.discount),
            q[1:],
            self.lambda_,
        )
        return returns - q[:-1]
