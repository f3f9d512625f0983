"""What has to be said differently to a CPU and to an accelerator."""

import contextlib
from collections.abc import Iterator
from typing import Any, Literal, TypeVar

import jax

Tree = TypeVar("Tree")
Precision = Literal["float32", "tensorfloat32", "bfloat16"]

GPU_OPTIONS: dict[str, Any] = {
    # A whole program is one CUDA graph, loops included, whose independent kernels run together.
    # Otherwise each pass of a loop waits for the host to read its condition.
    "xla_gpu_enable_command_buffer": "FUSION,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL,CONDITIONAL,WHILE",
    "xla_gpu_command_buffer_scheduling_mode": "CONCURRENT",
    "xla_gpu_graph_min_graph_size": 1,
    # Each run gives the same bits: no sum in a racing order, and no kernel chosen by timing it.
    "xla_gpu_exclude_nondeterministic_ops": True,
    "xla_gpu_autotune_level": 0,
    "xla_gpu_enable_triton_gemm": False,
}


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def compiler_options(for_cpu: dict[str, Any]) -> dict[str, Any] | None:
    return {"cpu": for_cpu, "gpu": GPU_OPTIONS}.get(jax.default_backend())


def once(values: Tree) -> Tree:
    """The same values, which a CPU then computes once, in a vectorised loop of their own.

    Otherwise XLA computes them again inside each of their users, and one by one if that user is a
    gather. An accelerator has arithmetic to spare, and prefers fewer kernels.
    """
    return jax.lax.optimization_barrier(values) if on_cpu() else values


@contextlib.contextmanager
def multiplying_in(precision: Precision | None = None) -> Iterator[None]:
    """For the matrix products traced inside; by default as the caller has chosen, or in float32.

    An accelerator's own default is coarser. A CPU has only float32, and is slower if told so.
    """
    chosen = None if on_cpu() else precision or "float32"
    if precision is None:
        chosen = jax.default_matmul_precision.value or chosen
    with jax.default_matmul_precision(chosen):
        yield


@contextlib.contextmanager
def float64() -> Iterator[None]:
    """Computes in 64 bits; on the host, if the accelerator has none. Enter it outside `jit`."""
    with contextlib.ExitStack() as scopes:
        scopes.enter_context(jax.enable_x64(True))
        if jax.default_backend() not in ("cpu", "gpu"):
            scopes.enter_context(jax.default_device(jax.local_devices(backend="cpu")[0]))
        yield
