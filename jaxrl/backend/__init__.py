"""Everything that is said differently to a CPU, an accelerator or one version of JAX."""

from jaxrl.backend.compiler import GPU_OPTIONS, compiler_options, materialize, on_cpu
from jaxrl.backend.precision import Precision, float64, matmul_precision
