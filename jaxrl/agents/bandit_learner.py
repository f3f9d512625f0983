"""The classical bandit algorithms: estimates of each arm's mean, and five ways to explore."""

from typing import Any, Literal

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxrl import rules
from jaxrl.agents.estimates import Backup, Estimates, Estimator, table_shape
from jaxrl.agents.exploration import Explorer
from jaxrl.agents.policies import TablePolicy
from jaxrl.agents.stepwise import only_step
from jaxrl.backend.indexing import gather
from jaxrl.core import Budget, Clock, Env, FieldError, InputError, Metrics, Transition, field
from jaxrl.core.noise import Key, Normal, Uniform, sample

Rule = Literal["epsilon-greedy", "boltzmann", "greedy", "ucb", "thompson"]


class BanditState(struct.PyTreeNode):
    table: Estimates
    clock: Clock
    binary: bool = struct.field(pytree_node=False)  # whether every reward is 0 or 1


class BanditLearner(Explorer, Estimator):
    """Estimates each arm's mean reward, by default as the average of its samples.

    Thompson sampling uses a beta posterior where rewards are 0 or 1, and otherwise a normal one.
    That has a flat prior, and tries each arm first, unless initial_value gives an imagined reward.
    """

    initial_value: float | None = field(  # type: ignore[assignment]
        None, help="Every estimate at the start. By default 0, and no prior for Thompson sampling."
    )
    exploration: Rule = "epsilon-greedy"  # type: ignore[assignment]
    epsilon_decay: float = 0.0
    confidence: float = field(2.0, ge=0, help="UCB's c, the weight of sqrt(ln t / visits).")
    reward_std: float = field(1.0, ge=0, help="The noise that the normal posterior assumes.")

    gamma = 0.0  # its estimates are of one reward
    default_exponent = 1.0

    def unused(self) -> dict[str, str]:
        own = {"confidence": "ucb", "reward_std": "thompson"}
        return super().unused() | {x: "exploration" for x in own if own[x] != self.exploration}

    def check_env(self, env: Env) -> None:
        super().check_env(env)
        if env.step_limit is not None:
            raise InputError("it needs a bandit, since it ignores all but the next reward.")
        if env.binary_rewards and "reward_std" in self.changed():
            raise FieldError("agent.reward_std", "has no effect where rewards are 0 or 1.")

    def act_noise(self, env: Env) -> Any:
        if self.exploration != "thompson":
            return Uniform(), None
        return Uniform(), Key() if env.binary_rewards else Normal(table_shape(env)[1:])

    def learn_noise(self, env: Env, num_envs: int) -> tuple[()]:
        return ()

    def init(self, key: Array, env: Env, budget: Budget) -> BanditState:
        table = self.estimates(table_shape(env), counted=self.exploration in ("ucb", "thompson"))
        return BanditState(table, Clock.start(budget), env.binary_rewards)

    def act(
        self, state: BanditState, memory: Any, observation: Array, mask: Array | None, noise: Any
    ) -> tuple[Any, Array]:
        means, visits, _ = jax.tree.map(lambda x: gather(x, observation), state.table)
        if self.exploration == "ucb":
            chances = rules.greedy(rules.upper_bounds(means, visits, self.confidence), mask)
        elif self.exploration == "thompson":
            chances = rules.greedy(self._posterior_draw(state, means, visits, noise[1]), mask)
        else:
            chances = self.explore(means, mask, state.clock)
        return memory, sample(chances, noise[0])

    def learn(
        self, state: BanditState, memory: Any, transitions: Transition, noise: Any
    ) -> tuple[BanditState, Any, Metrics]:
        step = only_step(transitions)
        index = step.observation, step.action
        table, metrics = self.move(state.table, index, Backup(step.reward))
        return (
            state.replace(table=table, clock=state.clock.advance(len(step.reward))),
            memory,
            metrics,
        )

    def policy(self, state: BanditState) -> TablePolicy:
        return TablePolicy(state.table.values)

    def step_size(self, visits: Any, arrivals: ArrayLike = 1) -> Any:
        size = super().step_size(visits, arrivals)
        if self.exploration == "thompson" and self.initial_value is None:
            # No less than an average's, or the start at 0 would be a prior after all.
            return jnp.maximum(size, jnp.float32(arrivals) / jnp.maximum(jnp.float32(visits), 1))
        return size

    def _posterior_draw(
        self, state: BanditState, means: Array, visits: Array, noise: Array
    ) -> Array:
        # A constant step forgets, so an estimate rests on about 1 / step samples at most.
        samples = jnp.minimum(jnp.float32(visits), 1 / self.step_size(visits))
        if state.binary:
            wins = samples * jnp.clip(means, 0, 1)
            return jax.random.beta(noise, 1 + wins, 1 + samples - wins)
        if self.initial_value is None:
            draws = means + noise * self.reward_std / jnp.sqrt(samples)
            return jnp.where(visits > 0, draws, jnp.inf)
        centre = means + (self.initial_value - means) / (1 + samples)
        return centre + noise * self.reward_std / jnp.sqrt(1 + samples)
