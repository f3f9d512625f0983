"""Evaluating jaxrl's policies in Gymnasium's own environments."""

import contextlib
from typing import Any

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxrl.core import Discrete, Env, InputError, Policy
from jaxrl.core.spaces import map_leaves, named_leaves
from jaxrl.engine.evaluation import EPISODES_AT_ONCE
from jaxrl.envs import GridWorld, Wrapper
from jaxrl.interop.toy_text import make_gymnasium

FALLBACK_LIMIT = 1000  # This is the time limit where neither environment has one.


def evaluate_in_gymnasium(
    name: str, env: Env, policies: Policy, seed: Any, indices: Any, episodes: int, gamma: float
) -> dict[str, NDArray[np.float64]]:
    """Returns the mean scores of stacked policies by name, each as `[members]`.

    Args:
        name: The ID of the Gymnasium environment.
        env: The environment that the policies were trained in.
        policies: The policies, stacked on a leading member axis.
        seed: The run's seed.
        indices: The seed index of each member, as `[members]`.
        episodes: The number of episodes for each member.
        gamma: The discount factor of the discounted return.
    """
    with contextlib.ExitStack() as stack:
        games = [stack.enter_context(make_gymnasium(name))]
        _check(name, env, games[0])
        count = min(episodes, EPISODES_AT_ONCE)
        games += [stack.enter_context(make_gymnasium(name)) for _ in range(count - 1)]
        means = []
        for row, index in enumerate(indices):
            policy = jax.device_put(jax.tree.map(lambda x, i=row: x[i], policies))
            generator = np.random.default_rng([seed, index])
            rounds = [
                _run_episodes(games, env, policy, generator, gamma)
                for _ in range(0, episodes, count)
            ]
            means.append(np.concatenate(rounds)[:episodes].mean(axis=0))
    return dict(
        zip(("return", "discounted_return", "episode_length"), np.transpose(means), strict=True)
    )


def _check(name: str, env: Env, game: Any) -> None:
    if isinstance(env, Wrapper):
        raise InputError(f"The policy was trained behind a wrapper, which {name} does not have.")
    for kind in ("observation_space", "action_space"):
        ours, theirs = getattr(env, kind), getattr(game, kind)
        if _sizes(ours) != _sizes(theirs):
            raise InputError(f"The policy's {kind} is {ours}, and that of {name} is {theirs}.")
    if env.mask_like and "action_mask" not in game.reset(seed=0)[1]:
        raise InputError(f"The policy needs to know the legal actions, and {name} does not tell.")


def _sizes(space: Any) -> dict[str, Any]:
    return {name: (getattr(x, "n", None), x.shape) for name, x in named_leaves(space).items()}


def _run_episodes(games: list[Any], env: Env, policy: Policy, generator: Any, gamma: float) -> Any:
    """Runs one episode in each game, and returns their `[games, 3]` scores."""
    starts = [game.reset(seed=int(generator.integers(2**32))) for game in games]
    observations = [start[0] for start in starts]
    masks = np.array([start[1]["action_mask"] for start in starts], bool) if env.mask_like else None
    # Gymnasium's cliff numbers its actions up, right, down, left: the reverse of ours.
    reverse = isinstance(env, GridWorld) and type(games[0].unwrapped).__name__ == "CliffWalkingEnv"
    discrete = isinstance(env.action_space, Discrete)
    scores, running = np.zeros((len(games), 3)), set(range(len(games)))
    for time in range(games[0].spec.max_episode_steps or env.step_limit or FALLBACK_LIMIT):
        batch = map_leaves(lambda x, *y: np.array(y, x.dtype), env.observation_space, *observations)
        actions = np.asarray(_act(policy, batch, masks, generator.integers(2**31)))
        actions = 3 - actions if reverse else actions
        for index in sorted(running):
            action = int(actions[index]) if discrete else actions[index]
            observations[index], reward, *ending, info = games[index].step(action)
            scores[index] += reward, gamma**time * reward, 1
            if masks is not None:
                masks[index] = info["action_mask"]
            if any(ending):
                running.remove(index)
        if not running:
            break
    return scores


@jax.jit
def _act(policy: Policy, observations: Any, masks: Array | None, seed: Array) -> Array:
    keys = jax.random.split(jax.random.key(seed), len(jax.tree.leaves(observations)[0]))
    return jax.vmap(policy)(observations, masks, keys)
