"""Learning from fixed data. An iteration takes the place of a rollout, and nothing is played."""

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.core import Agent, Env, Transition, noise
from jaxrl.engine.tally import Tally, added, measured, no_totals, values_of

if TYPE_CHECKING:
    from jaxrl.engine.member import Member


def stretch(
    env: Env, agent: Agent, data: Transition, member: "Member", iterations: Array
) -> tuple["Member", Tally]:
    def fit(state: Any, index: Any) -> Any:
        draws = noise.draw(agent.learn_noise(env, 1), member.streams.learn, member.time.plus(index))
        state, metrics = agent.fit(state, data, draws)
        return state, measured(metrics)

    def iterate(index: Array, carry: Any) -> Any:
        state, metrics = fit(carry[0], index)
        return state, added(carry[1], metrics)

    zeros = no_totals(jax.eval_shape(fit, member.agent_state, 0)[1])
    state, sums = jax.lax.fori_loop(0, iterations, iterate, (member.agent_state, zeros))
    member = member._replace(agent_state=state, time=member.time.plus(iterations))
    return member, Tally.of(values_of(sums), {"steps": jnp.float32(iterations)})
