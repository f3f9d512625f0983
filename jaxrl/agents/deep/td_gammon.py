"""TD-Gammon (Tesauro, 1995), for any environment with afterstates.

A network V values afterstates for the side that moved, so that the value of an action is
`Q(s, a) = the known reward of a + V(the afterstate of a)`, without V if a ends the game. After
every `rollout_length` steps of each instance, the agent takes one gradient step on half the mean
squared difference between the Q(s, a) of the actions taken and their lambda-returns. This is the
forward view of TD(lambda), where Tesauro used eligibility traces. The step is Adam's, with a
clipped gradient and a linearly decaying learning rate. Afterstates are standardized and values
scaled by running statistics.
"""

from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrl import rules
from jaxrl.components import exploration, networks, normalization, optimizers
from jaxrl.components.layers import FeedForward
from jaxrl.components.policies import AfterstatePolicy, ValueNetwork
from jaxrl.components.requirements import afterstate_space
from jaxrl.core import Agent, Budget, Clock, Env, Metrics, Transition, field
from jaxrl.core.noise import Uniform


class TDGammonPolicy(AfterstatePolicy):
    """Takes the action whose afterstate a network values most."""

    network: ValueNetwork

    def value(self, afterstate: Any) -> Array:
        """Returns the network's one output, divided by the reward scale."""
        return self.network(afterstate)[0]


class TDGammonState(NamedTuple):
    """The network, the rules that give afterstates, and the last step of the previous rollout."""

    online: optimizers.TrainState
    env: Env
    last_step: Transition  # [1, num_envs]; its return needs the action that follows it
    normalizer: normalization.Normalizer
    clock: Clock


class TDGammon(
    exploration.ExplorationSettings, optimizers.OptimizerSettings, networks.NetworkSettings, Agent
):
    """Fits a network to the values of afterstates by TD(lambda), and takes the best-valued action.

    It takes one gradient step on the lambda-returns of each rollout of all instances. By default it
    does not explore, since the dice do that for it.
    """

    gamma: float = field(1.0, ge=0, le=1, help="Discount factor.")
    lambda_: float = field(0.7, ge=0, le=1, help="Lambda of the returns; 0 is one-step TD.")
    rollout_length: int = field(8, ge=1, le=2**16, help="Steps of each instance between updates.")
    hidden_sizes: tuple[int, ...] = (80,)
    exploration: Literal["epsilon-greedy", "boltzmann", "greedy"] = "greedy"

    default_num_envs = 16

    def init(self, key: Array, env: Env, budget: Budget) -> TDGammonState:
        """Returns a random network with one linear output."""
        space = afterstate_space(env)
        online = optimizers.init(self, key, FeedForward(networks.torso(self, space), 1), space)
        # A placeholder that counts as truncated, so that nothing is learned from it.
        step = Transition.zeros(env, (1, budget.num_envs))
        step = step._replace(mask=None, next_mask=None, truncated=~step.truncated)
        env, normalizer = jax.tree.map(jnp.asarray, env), normalization.init(self, space)
        return TDGammonState(online, env, step, normalizer, Clock.start(budget))

    def act(
        self, state: TDGammonState, memory: Any, observation: Any, mask: Array | None, noise: Any
    ) -> tuple[Any, Array]:
        """Values the afterstate of each legal action, and by default takes the best."""
        q = self.policy(state).q_values(observation, mask)
        return memory, exploration.choose(self, q, mask, state.clock, noise)

    def learn(
        self, state: TDGammonState, memory: Any, transitions: Transition, noise: tuple[()]
    ) -> tuple[TDGammonState, Any, Metrics]:
        """Takes one gradient step. The rollout's last step waits for the next rollout."""
        latest = transitions._replace(mask=None, next_mask=None)
        steps = jax.tree.map(lambda *both: jnp.concatenate(both), state.last_step, latest)
        after = jax.vmap(jax.vmap(state.env.afterstate))(latest.observation, latest.action)
        normalizer = state.normalizer.update(
            latest._replace(observation=after.observation), self.gamma
        )
        state = state._replace(normalizer=normalizer)

        def loss(params: Any) -> Array:
            policy = self.policy(state._replace(online=state.online.replace(params=params)))
            errors = jax.vmap(self.errors, in_axes=(None, 1))(policy, steps)
            return jnp.mean(optax.l2_loss(policy.network.reward_scale * errors))

        online, mean_loss = optimizers.gradient_step(self, state.online, loss, state.clock)
        last_step = jax.tree.map(lambda x: x[-1:], latest)
        clock = state.clock.advance(latest.reward.size)
        state = TDGammonState(online, state.env, last_step, normalizer, clock)
        return state, memory, normalization.loss_metric(normalizer, mean_loss)

    def policy(self, state: TDGammonState) -> TDGammonPolicy:
        """Returns the greedy policy of the network."""
        return TDGammonPolicy(state.env, ValueNetwork.of(self, state.online, state.normalizer))

    def errors(self, policy: AfterstatePolicy, steps: Transition) -> Array:
        """Computes `G[t] - Q[t]`, where `Q[t]` is the value of the action taken at step t.

        The return is `G[t] = r + gamma * d * ((1 - lambda) * Q[t + 1] + lambda * G[t + 1])`, and no
        gradient flows through it. `d` is 0 at a termination, -1 where the turn passes to the other
        side in self-play, and otherwise 1. The last step, and a truncated one, have `G = Q`.

        Args:
            policy: Gives the values.
            steps: One instance's `[T + 1]` consecutive transitions.

        Returns:
            `[T]` errors, for all but the last step.
        """
        q = jax.vmap(policy.q_value)(steps.observation, steps.action)
        known = jax.tree.map(lambda x: x[:-1], steps)
        # No action follows a truncated step, so its return is its own value.
        returns = rules.lambda_returns(
            jnp.where(known.truncated, q[:-1], known.reward),
            jnp.where(known.truncated, 0.0, self.gamma * known.discount),
            q[1:],
            self.lambda_,
        )
        return returns - q[:-1]

    def act_noise(self, env: Env) -> Uniform:
        """Declares the draw that samples an action."""
        return Uniform()

    def learn_noise(self, env: Env, num_envs: int) -> tuple[()]:
        """Declares that learning draws nothing."""
        return ()

    def check_env(self, env: Env) -> None:
        """Checks that `env` has afterstates that fit the network, and that the optimizer works."""
        networks.check_torso(self, afterstate_space(env))
        optimizers.check(self)
