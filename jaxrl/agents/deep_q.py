"""What DQN, PQN and NFQ share: a Q-network, and acting on it."""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import linen as nn
from jax import Array

from jaxrl import rules
from jaxrl.agents.exploration import Explorer
from jaxrl.agents.networks import OwnNetwork, QNetwork
from jaxrl.agents.neural import Neural, NeuralState, Trained
from jaxrl.agents.policies import NetworkPolicy, count_actions
from jaxrl.core import Env, InputError, field
from jaxrl.core.callables import CallableSpec
from jaxrl.core.noise import Uniform, sample
from jaxrl.core.spaces import zeros
from jaxrl.core.tracing import ContractError, explain_errors

NONE_HELD = -1


def _read_network(given: Any, folder: Path) -> CallableSpec | None:
    if given is None:
        return None
    keywords = {}
    if isinstance(given, nn.Module):
        own = [x for x in dataclasses.fields(given) if x.name not in ("parent", "name")]
        keywords = {x.name: y for x in own if (y := getattr(given, x.name)) is not x.default}
        given = type(given)
    recipe = CallableSpec.of(given, keywords)
    if not (isinstance(recipe.target, type) and issubclass(recipe.target, nn.Module)):
        raise InputError(f"{given!r} is not a flax.linen.Module.")
    return recipe


class DeepQ(Explorer, Neural):
    """Its memory is the exploring action that it holds, if `extended`."""

    network: Any = field(
        None, read=_read_network, help="Your own Flax module, from one observation to its Q-values."
    )
    dueling: bool = field(False, help="Learn a state's value apart from each action's advantage.")

    epsilon: float = 0.03
    epsilon_decay: float = 0.2
    extended: bool = field(False, help="Hold each exploring action for a random number of steps.")
    hold: float = field(0.9, ge=0, lt=1, help="Chance that a held action lasts another step.")

    def unused(self) -> dict[str, str]:
        idle = super().unused()
        if self.network:
            layers = "hidden_sizes", "convolutions", "layer_norm", "dueling"
            idle |= dict.fromkeys(layers, "network")
        if self.exploration == "greedy":
            idle |= dict.fromkeys(("extended", "hold"), "exploration")
        elif not self.extended:
            idle["hold"] = "extended"
        return idle

    def check_env(self, env: Env) -> None:
        count_actions(env)
        super().check_env(env)
        if self.network:
            self._check_own_network(env)

    def build(self, env: Env) -> nn.Module:
        if self.network:
            return OwnNetwork(env.observation_space, self.network)
        return QNetwork(self.torso(env), count_actions(env), self.dueling)

    def policy(self, state: NeuralState) -> NetworkPolicy:
        return NetworkPolicy(state.network, state.params, jnp.float32(self.reward_scale))

    def initial_memory(self, state: NeuralState) -> Any:
        return jnp.int32(NONE_HELD) if self.extended else ()

    def act_noise(self, env: Env) -> Any:
        return Uniform(), Uniform() if self.extended else None

    def act(
        self, state: NeuralState, memory: Any, observation: Array, mask: Array | None, noise: Any
    ) -> tuple[Any, Array]:
        q = self.policy(state).q_values(observation)
        chances = self.explore(q, mask, state.clock)
        action = sample(chances, noise[0])
        if not self.extended:
            return memory, action
        holding = (memory != NONE_HELD) & (True if mask is None else mask[memory])
        exploring = jnp.where(holding, 1.0, rules.exploration_fraction(q, mask, chances, action))
        action = jnp.where(holding, memory, action)
        return jnp.where(noise[1] < exploring * self.hold, action, NONE_HELD), action

    def regress(
        self,
        state: NeuralState,
        trained: Trained,
        observations: Array,
        actions: Array,
        targets: Array,
    ) -> tuple[Trained, Array]:
        """One step of least squares towards fixed targets, and the loss before it."""

        def loss(params: Any) -> tuple[Array, Array]:
            q = jax.vmap(state.network.bind(params))(observations)
            return (jnp.mean(optax.l2_loss(jax.vmap(rules.pick)(q, actions), targets)),) * 2

        return self.descend(loss, trained, state.clock)

    def _check_own_network(self, env: Env) -> None:
        def run(key: Array) -> None:
            network, observation = self.build(env), zeros(env.observation_space)
            variables = network.init(key, observation)
            if set(variables) != {"params"}:
                raise ContractError(f"should have parameters alone, not {list(variables)}.")
            for dtype in {x.dtype for x in jax.tree.leaves(variables) if x.dtype.itemsize < 4}:
                raise ContractError(
                    f"has {dtype} parameters, in which small updates are lost. "
                    "Leave param_dtype at float32; its dtype may be narrower."
                )
            shape = getattr(network.apply(variables, observation), "shape", None)
            if shape != (actions := count_actions(env),):
                raise ContractError(
                    f"should give a value for each of {actions} actions, not {shape}."
                )

        with explain_errors(f"{self.network}, given one observation,", key="agent.network"):
            jax.eval_shape(run, jax.eval_shape(jax.random.key, 0))
