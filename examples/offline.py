"""How many random transitions does fitted Q-iteration need to solve FrozenLake?"""

import numpy as np

import jaxrl

jaxrl.use_all_cores()

env, agent = jaxrl.envs.FrozenLake(), jaxrl.agents.NFQ(gamma=0.95)
data = jaxrl.collect(env, steps=100_000)
for samples in (1_000, 10_000, 100_000):
    part = {name: array[:samples] for name, array in data.items()}
    run = jaxrl.fit(env, agent, part, iterations=200, seeds=4)
    print(f"{samples:>7,} samples: optimality gap {np.mean(run.results[0]['optimality_gap']):.4f}")
