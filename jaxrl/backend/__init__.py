"""Everything that is said differently to a CPU, an accelerator or one version of JAX."""

from jaxrl.backend.compiler import GPU_OPTIONS, gpu_options, materialize, on_cpu, prefers_branches
from jaxrl.backend.layout import Layout, working_bytes
from jaxrl.backend.precision import Precision, float64, matmul_precision
from jaxrl.backend.resources import device_memory, host_memory, idle_cores, usable_cores
