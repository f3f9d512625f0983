"""Where members run: on which devices, and how many side by side on each."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxrl.backend.compiler import compiler_options, on_cpu
from jaxrl.backend.loops import CPU_LANES
from jaxrl.backend.resources import device_memory, host_memory
from jaxrl.backend.single_kernel import call_as_one_kernel

# On a CPU, members run side by side only while all of them stay in the cache. A large one, such as
# any with a network, already fills the vector units and is fastest alone.
CPU_CACHE_BYTES = 2**20
CPU_LARGE_MEMBER_BYTES = 2**15
ACCELERATOR_FRACTION = 0.5  # A cohort may take this much memory; the rest is for fragmentation.
HOST_FRACTION = 0.25  # A checkpoint copies a cohort's state to the host.

_MEMBERS = PartitionSpec("members")


@dataclasses.dataclass(frozen=True)
class Layout:
    """The places of a cohort: `width` members side by side on each of the `devices`."""

    devices: tuple[Any, ...]
    width: int

    @classmethod
    def choose(
        cls, members: int, state_bytes: int, working_bytes: int, devices: int | None = None
    ) -> "Layout":
        """Returns the fastest layout that fits in memory.

        Args:
            members: The number of members to train, in one or more cohorts.
            state_bytes: The size of one member's state.
            working_bytes: All that one member holds on its device while it runs.
            devices: The most devices to use. By default all local devices are used.
        """
        usable = jax.local_devices()[:devices][:members]
        memory = device_memory(usable[0])
        if on_cpu():
            usable = usable[: max(1, memory // state_bytes // 3)]  # The cores share one memory.
            widest = CPU_CACHE_BYTES // state_bytes if state_bytes < CPU_LARGE_MEMBER_BYTES else 1
        else:
            on_host = host_memory() * HOST_FRACTION / (len(usable) * state_bytes)
            widest = max(1, int(min(memory * ACCELERATOR_FRACTION / working_bytes, on_host)))
        cohorts = -(-members // (len(usable) * widest))
        width = -(-members // (len(usable) * cohorts))
        if on_cpu() and width > CPU_LANES**2:
            width += -width % CPU_LANES
        return cls(tuple(usable), width)

    def holding(self, members: int) -> "Layout":
        """Returns this layout, widened if it has fewer places than `members`."""
        return Layout(self.devices, max(self.width, -(-members // len(self.devices))))

    @property
    def size(self) -> int:
        """The number of places."""
        return len(self.devices) * self.width

    @property
    def sharding(self) -> NamedSharding:
        """The sharding that splits the leading axis of an array among the devices."""
        return NamedSharding(Mesh(np.array(self.devices), ("members",)), _MEMBERS)

    def replicate(self, tree: Any) -> Any:
        """Puts a copy of a pytree on each of the devices."""
        return jax.device_put(tree, NamedSharding(self.sharding.mesh, PartitionSpec()))

    def jit(self, function: Callable[..., Any], brief: bool, donate: tuple[int, ...] = ()) -> Any:
        """Maps a function for one member over a cohort, and jits it.

        Args:
            function: It is called as `function(shared, *arguments)`. `shared` is the same for all
                members, while the other arguments and the results gain a leading member axis.
            brief: Whether the program runs too briefly to repay optimizing it.
            donate: The positions of the arguments whose buffers the results may reuse.
        """

        def on_device(shared: Any, arguments: Any) -> Any:
            if self.width > 1:
                return jax.vmap(lambda own: function(shared, *own))(arguments)
            # Without `vmap`, slices stay slices and do not turn into gathers and scatters.
            result = function(shared, *jax.tree.map(lambda x: x[0], arguments))
            return jax.tree.map(lambda x: jax.lax.expand_dims(x, [0]), result)

        sharded = jax.shard_map(
            on_device if brief else functools.partial(call_as_one_kernel, on_device),
            mesh=self.sharding.mesh,
            in_specs=(PartitionSpec(), _MEMBERS),
            out_specs=_MEMBERS,
            check_vma=False,  # Members never communicate.
        )
        return jax.jit(
            lambda shared, *arguments: sharded(shared, arguments),
            donate_argnums=donate,
            out_shardings=self.sharding,
            compiler_options=compiler_options(brief),
        )


def working_bytes(members: int, state_bytes: int, measure: Callable[[Layout], int]) -> int:
    """Returns what one member holds on its device while it runs.

    On an accelerator memory sets the width, and activations may well outweigh the state, so this
    compiles the widest cohort that the state allows. If that fits, it is the one that will run.

    Args:
        members: The number of members to train.
        state_bytes: The size of one member's state.
        measure: Compiles the programs for a layout, and returns their bytes on each device.
    """
    if on_cpu():
        return state_bytes
    trial = Layout.choose(members, state_bytes, state_bytes)
    while trial.width > 1:
        try:
            return measure(trial) // trial.width
        except jax.errors.JaxRuntimeError:  # A compiler may refuse what does not fit.
            trial = Layout(trial.devices, -(-trial.width // 8))
    return measure(trial)
