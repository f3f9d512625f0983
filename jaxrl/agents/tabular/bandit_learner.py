"""The classical bandit algorithms: an estimate of each arm's mean, and five ways to explore."""

from typing import Any, Literal

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxrl import rules
from jaxrl.backend.indexing import gather
from jaxrl.components import exploration, tables
from jaxrl.components.n_step import flatten_rollout
from jaxrl.components.normalization import Moments
from jaxrl.components.policies import TablePolicy
from jaxrl.components.requirements import num_actions
from jaxrl.components.tables import index_of
from jaxrl.core import Agent, Budget, Clock, Env, FieldError, InputError, Metrics, Transition, field
from jaxrl.core.noise import Key, Normal, Uniform, sample

Rule = Literal["epsilon-greedy", "boltzmann", "greedy", "ucb", "thompson"]


class BanditState(struct.PyTreeNode):
    """The `[contexts, arms]` estimates, the count of steps, and whether rewards are 0 or 1."""

    table: tables.ValueTable
    rewards: Moments | None  # of all rewards so far, if the exploration needs their spread
    clock: Clock
    binary: bool = struct.field(pytree_node=False)


class BanditLearner(exploration.ExplorationSettings, tables.TableSettings, Agent):
    """Estimates each arm's mean reward, by default as the average of its samples.

    Thompson sampling uses a beta posterior where rewards are 0 or 1, and otherwise a normal one.
    The normal prior is flat, so each arm is tried first, unless initial_value gives it a mean.

    By default UCB and Thompson sampling measure the spread of the rewards, so that their unit does
    not matter. It is the standard deviation of all rewards, or that of the estimates if larger.
    """

    initial_value: float | None = field(  # type: ignore[assignment]
        None, help="Initial estimate. By default 0, and no prior for Thompson sampling."
    )
    exploration: Rule = "epsilon-greedy"  # type: ignore[assignment]
    epsilon_decay: float = 0.0
    confidence: float | None = field(
        None,
        ge=0,
        only_if={"exploration": "ucb"},
        help="UCB's weight c on sqrt(ln t / visits). By default sqrt(2) x the rewards' spread.",
    )
    reward_std: float | None = field(
        None,
        ge=0,
        only_if={"exploration": "thompson"},
        help="Reward noise of the normal posterior. By default the rewards' spread.",
    )

    gamma = 0.0  # an estimate is of a single reward
    default_exponent = 1.0

    def init(self, key: Array, env: Env, budget: Budget) -> BanditState:
        """Returns the initial estimates."""
        ucb, thompson = self.exploration == "ucb", self.exploration == "thompson"
        table = tables.init(self, env.observation_space, num_actions(env), counted=ucb or thompson)
        normal = thompson and not env.binary_rewards
        measured = (ucb and self.confidence is None) or (normal and self.reward_std is None)
        rewards = Moments.start(()) if measured else None
        return BanditState(table, rewards, Clock.start(budget), env.binary_rewards)

    def act(
        self, state: BanditState, memory: Any, observation: Any, mask: Array | None, noise: Any
    ) -> tuple[Any, Array]:
        """Pulls an arm by the rule that `exploration` names."""
        means, visits, *_ = jax.tree.map(lambda x: gather(x, index_of(observation)), state.table)
        if self.exploration == "ucb":
            weight: Any = self.confidence
            if state.rewards:
                weight = 2**0.5 * _spread(state.rewards, means, visits)
            scores = rules.upper_bounds(means, visits, weight)
        elif self.exploration == "thompson":
            scores = self._sample_posterior(state, means, visits, noise[1])
        else:
            return memory, exploration.choose(self, means, mask, state.clock, noise[0])
        return memory, sample(rules.greedy(scores, mask), noise[0])

    def learn(
        self, state: BanditState, memory: Any, transitions: Transition, noise: Any
    ) -> tuple[BanditState, Any, Metrics]:
        """Moves the estimate of each pulled arm toward its reward."""
        step = flatten_rollout(transitions)
        index, count = index_of(step.observation, step.action), len(step.reward)
        table, metrics = state.table.td_update(index, self._step_size, step.reward)
        clock = state.clock.advance(count)
        rewards = state.rewards and state.rewards.update(
            step.reward, count / clock.steps.as_float()
        )
        return state.replace(table=table, rewards=rewards, clock=clock), memory, metrics

    def policy(self, state: BanditState) -> TablePolicy:
        """Returns the policy that pulls the arm with the highest estimate."""
        return TablePolicy(state.table.values, state.table.space)

    def _step_size(self, visits: Any, arrivals: ArrayLike = 1) -> Any:
        size = tables.StepSize.of(self)(visits, arrivals)
        if self.exploration == "thompson" and self.initial_value is None:
            # No less than an average's, or the start at 0 would act as a prior after all.
            return jnp.maximum(size, jnp.float32(arrivals) / jnp.maximum(jnp.float32(visits), 1))
        return size

    def _sample_posterior(
        self, state: BanditState, means: Array, visits: Array, noise: Any
    ) -> Array:
        # A constant step forgets, so an estimate rests on about 1 / step samples at most.
        samples = jnp.minimum(jnp.float32(visits), 1 / self._step_size(visits))
        if state.binary:
            wins = samples * jnp.clip(means, 0, 1)
            return jax.random.beta(noise, 1 + wins, 1 + samples - wins)
        std = _spread(state.rewards, means, visits) if state.rewards else self.reward_std
        if self.initial_value is None:
            draws = means + noise * std / jnp.sqrt(samples)
            return jnp.where(visits > 0, draws, jnp.inf)
        center = means + (self.initial_value - means) / (1 + samples)
        return center + noise * std / jnp.sqrt(1 + samples)

    def act_noise(self, env: Env) -> Any:
        """Declares the draw that samples an arm, and those of Thompson sampling."""
        if self.exploration != "thompson":
            return Uniform(), None
        return Uniform(), Key() if env.binary_rewards else Normal((num_actions(env),))

    def learn_noise(self, env: Env, num_envs: int) -> tuple[()]:
        """Declares that learning draws nothing."""
        return ()

    def check_env(self, env: Env) -> None:
        """Checks that `env` is a bandit."""
        tables.check_env(env)
        if env.step_limit is not None:
            raise InputError("it needs a bandit, since it ignores all but the next reward.")
        if env.binary_rewards and "reward_std" in self.changed():
            raise FieldError("agent.reward_std", "has no effect where rewards are 0 or 1.")


def _spread(rewards: Moments, means: Array, visits: Array) -> Array:
    """The second term keeps the spread up while one arm with a steady reward gets all the pulls."""
    between = jnp.nan_to_num(jnp.var(means, where=visits > 0))
    return jnp.sqrt(jnp.maximum(rewards.variance, between))
