"""What has to be said differently to a CPU and to an accelerator."""

from typing import Any, TypeVar

import jax

Tree = TypeVar("Tree")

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


def materialize(values: Tree) -> Tree:
    """The same values, which a CPU then computes once, in a vectorised loop of their own.

    Otherwise XLA computes them again inside each of their users, and one by one if that user is a
    gather. An accelerator has arithmetic to spare, and prefers fewer kernels.
    """
    return jax.lax.optimization_barrier(values) if on_cpu() else values
