"""The compiler's options and barriers, which differ between a CPU and an accelerator."""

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
    # Merging the products that share a matrix copies their other operands, which are larger.
    "xla_gpu_dot_merger_threshold_mb": 0,
}
"""The XLA options that jaxrl compiles with on a GPU. Pass them to `jax.jit` there to match it."""

# On a CPU, XLA prefers 256-bit vectors even where there are 512-bit ones, at half the speed.
_CPU_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
_BRIEF_CPU_OPTIONS: dict[str, Any] = {"xla_backend_optimization_level": 0}
if jax.__version_info__ < (0, 11):  # The older code generator compiles twice as fast.
    _BRIEF_CPU_OPTIONS["xla_cpu_use_fusion_emitters"] = False


def on_cpu() -> bool:
    """Returns whether JAX has no accelerator to run on."""
    return jax.default_backend() == "cpu"


def on_gpu() -> bool:
    """Returns whether JAX runs on a GPU."""
    return jax.default_backend() == "gpu"


def prefers_branches() -> bool:
    """Returns whether a branch is worth a little arithmetic. An accelerator launches it apart."""
    return on_cpu()


def compiler_options(brief: bool) -> dict[str, Any] | None:
    """Returns the options for a cohort's program, which may be too `brief` to repay optimizing."""
    for_cpu = _BRIEF_CPU_OPTIONS if brief else _CPU_OPTIONS
    return {"cpu": for_cpu, "gpu": GPU_OPTIONS}.get(jax.default_backend())


def gpu_options() -> dict[str, Any] | None:
    """Returns `GPU_OPTIONS` if the current default device is a GPU, and otherwise None."""
    device = jax.default_device.value or jax.default_backend()
    return GPU_OPTIONS if getattr(device, "platform", device) == "gpu" else None


def materialize(values: Tree) -> Tree:
    """Returns the same values, which a CPU then computes once, in a vectorized loop of their own.

    Otherwise XLA computes them again inside each of their users, and one by one if that user is a
    gather. An accelerator has arithmetic to spare, and prefers fewer kernels.
    """
    return jax.lax.optimization_barrier(values) if on_cpu() else values
