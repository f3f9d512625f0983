"""Trains default agents on the problems in examples/problems, and rewrites docs/results.md."""

import argparse
import functools
from typing import Any

import jax

import jaxrl
from benchmarks import measure, presets
from benchmarks.cases import Case, Side
from jaxrl.agents.random import RandomPolicy

# The defaults were chosen on the first group. The second was written afterwards.
TUNED = (
    "navigation:KeyAndDoor",
    "navigation:Docking",
    "queues:Routing",
    "stock:Reordering",
    "stock:Loading",
    "risk:Underwriting",
    "risk:Maintenance",
    "energy:Thermostat",
)
HELD_OUT = ("energy:Battery", "queues:Junction", "stock:Pricing", "navigation:Taxiing")
STEPS, SEEDS, EPISODES = 100_000, 16, 2000
PEER, PEER_SEEDS, PEER_EPISODES = Side("stable-baselines3-adapted"), 3, 200


def ours(name: str) -> dict[str, Any]:
    """Returns the scores of the random policy, of the reference, and of each seed of each agent."""
    env = jaxrl.make_env(name)

    def score(policy: Any) -> float:
        evaluate = functools.partial(jaxrl.evaluate, env, policy, episodes=10 * EPISODES)
        return float(jax.jit(evaluate)(jax.random.key(presets.SEED))["return"])

    def train(agent: jaxrl.Agent) -> list[float]:
        evaluation = {"episodes": EPISODES, "baseline": False}
        run = jaxrl.train(
            env, agent, steps=STEPS, seeds=SEEDS, seed=presets.SEED, evaluation=evaluation
        )
        return list(run.summary["points"][0]["scores"])

    ends = {"random": score(RandomPolicy(env.action_space)), "reference": score(env.reference)}
    return ends | {"dqn": train(jaxrl.agents.DQN()), "pqn": train(jaxrl.agents.PQN())}


def theirs(name: str) -> dict[str, Any]:
    arguments = {"name": name, "steps": STEPS, "episodes": PEER_EPISODES}
    case = Case("problems", name, None, "learn_problem", arguments, (PEER,), repeats=PEER_SEEDS)
    (runs,) = measure.measure(case, "cpu")["sides"].values()
    return {"stable-baselines3": [x["return"] for x in runs["check"]], "setup": runs["setup"]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.problems", description=__doc__)
    parser.add_argument("problems", nargs="*", help="train only these, and keep the other rows")
    parser.add_argument("--peer", action="store_true", help="train Stable-Baselines3 instead")
    arguments = parser.parse_args()
    if unknown := set(arguments.problems) - {*TUNED, *HELD_OUT}:
        parser.error(f"there is no problem {min(unknown)}")
    if not arguments.peer:
        jaxrl.use_all_cores()
    for problem in arguments.problems or (*TUNED, *HELD_OUT):
        result = (theirs if arguments.peer else ours)(f"examples.problems.{problem}")
        document = presets.recorded()
        row = document.setdefault("problems", {}).setdefault(problem, {})
        row |= result | {"held_out": problem in HELD_OUT}
        presets.record(document)


if __name__ == "__main__":
    main()
