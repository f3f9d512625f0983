"""Trains the default agents on cart-pole in other units, and rewrites docs/results.md."""

import jaxrl
from benchmarks import presets
from examples.problems.units import Units

STEPS = {"dqn": 100_000, "pqn": 500_000}
SOLVED = 475
UNITS = {
    "Unchanged": {},
    "Rewards x 1,000": {"reward_factor": 1e3},
    "Rewards x 0.0001": {"reward_factor": 1e-4},
    "Observations x 1,000": {"factors": [1e3] * 4},
    "Observations + 100": {"shifts": [100] * 4},
    "Rewards x 1e-6, observations x 1e6": {"reward_factor": 1e-6, "factors": [1e6] * 4},
    "Rewards x 1e6, observations x 1e-6": {"reward_factor": 1e6, "factors": [1e-6] * 4},
    # No element's standard deviation in training is above (1, 1, 0.1, 1).
    "Observations + 1,000 standard deviations": {"shifts": [1000, 1000, 100, 1000]},
}


def main() -> None:
    jaxrl.use_all_cores()
    env = Units.around(jaxrl.envs.CartPole(), factors=[1] * 4, shifts=[0] * 4)
    rows = [{"name": name} for name in UNITS]
    for agent, steps in STEPS.items():
        run = jaxrl.train(
            env,
            jaxrl.agents.REGISTRY[agent](),
            steps=steps,
            seeds=presets.SEEDS,
            seed=presets.SEED,
            points={name: {"env": fields} for name, fields in UNITS.items()},
            confirm_points=0,
            evaluation={"rank_by": "episode_length", "baseline": False},
        )
        for row, point in zip(rows, run.summary["points"], strict=True):
            solved = sum(score >= SOLVED for score in point["scores"])
            row[agent] = {"mean": point["mean"], "interval": point["interval"], "solved": solved}
    presets.record(presets.recorded() | {"units": rows})


if __name__ == "__main__":
    main()
