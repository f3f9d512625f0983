"""The memory and the cores that this process may use, under a container or a scheduler too."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from jaxrl.backend.compiler import on_cpu

ROOT = Path("/")


def host_memory() -> int:
    """Returns the bytes of memory that this process may use."""
    limits = [*_settings("", "memory.max"), *_settings("memory", "memory.limit_in_bytes")]
    return int(min([psutil.virtual_memory().total, *(limit for (limit,) in limits)]))


def device_memory(device: Any) -> int:
    """Returns the bytes of memory of a JAX device."""
    return (device.memory_stats() or {}).get("bytes_limit") or host_memory()


def usable_cores() -> int:
    """Returns the number of cores that this process may run on, or fewer if it has a quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [*_settings("", "cpu.max"), *_settings("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cores or 1, *(math.ceil(time / period) for time, period in quotas)])


def idle_cores() -> int:
    """Returns the number of cores that training leaves idle."""
    return 0 if on_cpu() else usable_cores() - 1


def _settings(controller: str, *files: str) -> Iterator[list[int]]:
    """Yields the numbers in these files, for each enclosing control group that sets a limit.

    Version 1 has a tree for each controller, and version 2 one tree without a name.
    """
    with contextlib.suppress(OSError):
        for line in (ROOT / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller not in controllers.split(","):
                continue
            group = Path(path.lstrip("/"))
            # A container sees its own group at the root.
            for folder in (
                ROOT / "sys/fs/cgroup" / controller / x for x in (group, *group.parents)
            ):
                with contextlib.suppress(OSError):
                    words = " ".join((folder / name).read_text() for name in files).split()
                    if all(map(str.isdecimal, words)):  # No limit is written "max" or -1
                        yield list(map(int, words))
