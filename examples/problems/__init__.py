"""Small problems like the ones that users bring, each in its own natural units.

Each has a `reference(observation, mask, key)` policy, whose score a learner should reach. From the
repository's root, a config names one as in `env.name = "examples.problems.queues:Routing"`.
"""
