"""Where members run: on which devices, and how many side by side on each."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxrl.backend import compiler_options, on_cpu
from jaxrl.core import InputError
from jaxrl.engine.limits import host_memory, usable_cores

# On a CPU, members run side by side only while all of them stay in the cache. A large one, such as
# any with a network, already fills the vector units and is fastest alone.
CPU_CACHE_BYTES = 2**20
CPU_LARGE_MEMBER_BYTES = 2**15
# This many members fill a vector. A remainder runs one by one, and costs more than padding.
CPU_LANES = 8
# On an accelerator a cohort may take this share of memory. The rest is for fragmentation.
ACCELERATOR_SHARE = 0.5
HOST_SHARE = 0.25  # a checkpoint copies a cohort's state there

_MEMBERS = PartitionSpec("members")


def use_all_cores() -> None:
    """Makes each usable CPU core a JAX device, so that members spread over all of them.

    Call it before JAX computes anything. It yields to `JAX_NUM_CPU_DEVICES`.
    """
    if jax.config.values["jax_num_cpu_devices"] < 0:
        try:
            jax.config.update("jax_num_cpu_devices", usable_cores())
        except RuntimeError:
            raise InputError(
                "use_all_cores comes too late: JAX has started. Call it first, in a new process."
            ) from None


@dataclasses.dataclass(frozen=True)
class Layout:
    """A cohort: `width` members side by side on each of the devices."""

    devices: tuple[Any, ...]
    width: int

    @classmethod
    def choose(
        cls, members: int, state_bytes: int, working_bytes: int, devices: int | None = None
    ) -> "Layout":
        """The fastest layout for members with this much state, and this much in all at work."""
        usable = jax.local_devices()[:devices][:members]
        memory = device_memory(usable[0])
        if working_bytes > memory:
            raise InputError(
                f"One member needs {working_bytes / 1e9:.1f} GB and the device has "
                f"{memory / 1e9:.1f} GB. Lower num_envs, or the agent's buffer or network."
            )
        if on_cpu():
            usable = usable[: max(1, memory // state_bytes // 3)]  # they share one memory
            widest = CPU_CACHE_BYTES // state_bytes if state_bytes < CPU_LARGE_MEMBER_BYTES else 1
        else:
            on_host = host_memory() * HOST_SHARE / (len(usable) * state_bytes)
            widest = max(1, int(min(memory * ACCELERATOR_SHARE / working_bytes, on_host)))
        cohorts = -(-members // (len(usable) * widest))
        width = -(-members // (len(usable) * cohorts))
        if on_cpu() and width > CPU_LANES**2:
            width += -width % CPU_LANES
        return cls(tuple(usable), width)

    def holding(self, members: int) -> "Layout":
        """This layout, widened if it has too few places."""
        return Layout(self.devices, max(self.width, -(-members // len(self.devices))))

    @property
    def size(self) -> int:
        return len(self.devices) * self.width

    @property
    def sharding(self) -> NamedSharding:
        """Splits the leading axis of an array among the devices."""
        return NamedSharding(Mesh(np.array(self.devices), ("members",)), _MEMBERS)

    def share(self, tree: Any) -> Any:
        """Puts a copy on each of the devices."""
        return jax.device_put(tree, NamedSharding(self.sharding.mesh, PartitionSpec()))

    def spread(
        self,
        function: Callable[..., Any],
        cpu_options: dict[str, Any],
        donate: tuple[int, ...] = (),
    ) -> Any:
        """Makes a jitted `function(shared, *arguments)` for one member work on a cohort.

        `shared` is the same for all. The other arguments and the results gain a leading axis.
        """

        def on_device(shared: Any, arguments: Any) -> Any:
            if self.width > 1:
                return jax.vmap(lambda own: function(shared, *own))(arguments)
            # Without `vmap`, slices stay slices and do not turn into gathers and scatters.
            result = function(shared, *jax.tree.map(lambda x: x[0], arguments))
            return jax.tree.map(lambda x: jax.lax.expand_dims(x, [0]), result)

        sharded = jax.shard_map(
            on_device,
            mesh=self.sharding.mesh,
            in_specs=(PartitionSpec(), _MEMBERS),
            out_specs=_MEMBERS,
            check_vma=False,  # members never communicate
        )
        return jax.jit(
            lambda shared, *arguments: sharded(shared, arguments),
            donate_argnums=donate,
            out_shardings=self.sharding,
            compiler_options=compiler_options(cpu_options),
        )


def device_memory(device: Any) -> int:
    """In bytes."""
    return (device.memory_stats() or {}).get("bytes_limit") or host_memory()
