"""What the workers share. They run in the peers' environments, so this needs nothing of ours."""

import json
import platform
import resource
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any, NamedTuple, NoReturn

ORDER = json.loads(sys.argv[1])
SEED: int = ORDER["seed"]
GYMNASIUM_IDS = {
    "cartpole": "CartPole-v1",
    "mountain-car": "MountainCar-v0",
    "acrobot": "Acrobot-v1",
}
EPISODES = 100  # that grade a final greedy policy


class Measurement(NamedTuple):
    steps: int  # or whatever else the task counts
    seconds: float
    compile_seconds: float  # tracing included
    check: dict[str, Any]  # an outcome of the work, to show that every side really did it


def timed(function: Callable[[], Any]) -> tuple[Any, float]:
    """The function's result and its seconds. It must wait for the device itself."""
    started = time.perf_counter()
    return function(), time.perf_counter() - started


def since_start() -> float:
    """The seconds since this process was started."""
    return time.time() - ORDER["started"]


def compile_and_time(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float, float]:
    """The result of a JAX function, the seconds of a call and those of compiling it."""
    import jax

    if device := absent_gpu():
        on_device = jax.sharding.SingleDeviceSharding(device)
        jitted = jax.jit(function, in_shardings=on_device, out_shardings=on_device)
        shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), arguments)
        report_program(*timed(lambda: jitted.lower(*shapes).compile()))
    program, compiling = timed(lambda: jax.jit(function).lower(*arguments).compile())
    return *timed(lambda: jax.block_until_ready(program(*arguments))), compiling


def absent_gpu() -> Any:
    """The device to compile for in place of running, if the order describes one."""
    from jax.experimental.topologies import get_topology_desc

    if "gpu" not in ORDER:
        return None
    return get_topology_desc("", "cuda", target_config=ORDER["gpu"], topology="1x1x1").devices[0]


def report_program(program: Any, seconds: float, unrolled: int = 1) -> NoReturn:
    """Prints a compiled program as JSON, with the steps in a pass of its main loop, and exits."""
    sizes = program.memory_analysis()
    memory = sizes.argument_size_in_bytes + sizes.output_size_in_bytes + sizes.temp_size_in_bytes
    facts = {"bytes": memory - sizes.alias_size_in_bytes, "compile_seconds": seconds}
    facts |= {"unrolled": unrolled, "jax": version("jax"), "text": program.as_text()}
    print(json.dumps(facts))
    sys.exit()


def serve(tasks: list[Callable[..., Measurement]], packages: list[str]) -> None:
    """Runs the task that the command line names, and prints its measurement as JSON."""
    task = {task.__name__: task for task in tasks}[ORDER["task"]]
    setup = {"python": platform.python_version()} | {name: version(name) for name in packages}
    if jax := sys.modules.get("jax"):
        setup["device"] = jax.devices()[0].device_kind
        jax.device_get(jax.device_put(0))  # which starts the device before any clock does
    measurement = task(**ORDER["arguments"])._asdict()
    on_device = (jax and jax.devices()[0].memory_stats()) or {}
    on_host = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak = on_device.get("peak_bytes_in_use", on_host)
    extras = {"peak_bytes": peak, "setup": setup}
    print(json.dumps(measurement | extras))
