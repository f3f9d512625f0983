"""The building blocks of the agents, from which you can build your own.

A component that can be configured has a `...Settings` class, which declares and validates fields.
An agent inherits that class, so that its config keys stay flat, and passes itself as the `settings`
argument of the component's functions. An instance of the settings class works as well.
"""

from jaxrl.components import (
    buffer,
    exploration,
    features,
    layers,
    n_step,
    networks,
    normalization,
    optimizers,
    policies,
    replay,
    requirements,
    sum_tree,
    tables,
    target_network,
    traces,
)
