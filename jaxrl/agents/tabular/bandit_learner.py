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
from jaxrl.components.policies import TablePolicy
from jaxrl.components.requirements import table_shape
from jaxrl.core import Agent, Budget, Clock, Env, FieldError, InputError, Metrics, Transition, field
from jaxrl.core.noise import Key, Normal, Uniform, sample

Rule = Literal["epsilon-greedy", "boltzmann", "greedy", "ucb", "thompson"]


class BanditState(struct.PyTreeNode):
    """The `[contexts, arms]` estimates, the count of steps, and whether rewards are 0 or 1."""

    table: tables.ValueTable
    clock: Clock
    binary: bool = struct.field(pytree_node=False)


class BanditLearner(exploration.ExplorationSettings, tables.TableSettings, Agent):
    """Estimates each arm's mean reward, by default as the average of its samples.

    Thompson sampling uses a beta posterior where rewards are 0 or 1, and otherwise a normal one.
    The normal prior is flat, so each arm is tried first, unless initial_value gives it a mean.
    """

    initial_value: float | None = field(  # type: ignore[assignment]
        None, help="Initial estimate. By default 0, and no prior for Thompson sampling."
    )
    exploration: Rule = "epsilon-greedy"  # type: ignore[assignment]
    epsilon_decay: float = 0.0
    confidence: float = field(
        2.0, ge=0, only_if={"exploration": "ucb"}, help="UCB's weight c on sqrt(ln t / visits)."
    )
    reward_std: float = field(
        1.0, ge=0, only_if={"exploration": "thompson"}, help="Reward noise of the normal posterior."
    )

    gamma = 0.0  # an estimate is of a single reward
    default_exponent = 1.0

    def init(self, key: Array, env: Env, budget: Budget) -> BanditState:
        """Returns the initial estimates."""
        table = tables.init(self, table_shape(env), counted=self.exploration in ("ucb", "thompson"))
        return BanditState(table, Clock.start(budget), env.binary_rewards)

    def act(
        self, state: BanditState, memory: Any, observation: Array, mask: Array | None, noise: Any
    ) -> tuple[Any, Array]:
        """Pulls an arm by the rule that `exploration` names."""
        means, visits, _ = jax.tree.map(lambda x: gather(x, observation), state.table)
        if self.exploration == "ucb":
            scores = rules.upper_bounds(means, visits, self.confidence)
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
        index, clock = (step.observation, step.action), state.clock.advance(len(step.reward))
        table, metrics = state.table.td_update(index, self._step_size, step.reward)
        return state.replace(table=table, clock=clock), memory, metrics

    def policy(self, state: BanditState) -> TablePolicy:
        """Returns the policy that pulls the arm with the highest estimate."""
        return TablePolicy(state.table.values)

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
        if self.initial_value is None:
            draws = means + noise * self.reward_std / jnp.sqrt(samples)
            return jnp.where(visits > 0, draws, jnp.inf)
        center = means + (self.initial_value - means) / (1 + samples)
        return center + noise * self.reward_std / jnp.sqrt(1 + samples)

    def act_noise(self, env: Env) -> Any:
        """Declares the draw that samples an arm, and those of Thompson sampling."""
        if self.exploration != "thompson":
            return Uniform(), None
        return Uniform(), Key() if env.binary_rewards else Normal(table_shape(env)[1:])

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
