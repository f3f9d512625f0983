"""Installing each library in a virtual environment of its own."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).parent.parent
HOME = ROOT / "benchmarks/.peers"


def requirements(library: str, backend: str) -> list[str]:
    """What to install: with our own version of JAX, or the nearest that the peer allows."""
    jax, ours = {"cpu": "jax", "cuda": "jax[cuda13]", "tpu": "jax[tpu]"}[backend], version("jax")
    return {
        "gymnasium": ["gymnasium>=1.2"],
        "gymnax": ["gymnax>=1.1", f"{jax}<={ours}"],
        "jaxrl": [f"{jax}=={ours}", f"-e{ROOT}"],
        "quantecon": ["quantecon>=0.8"],
        "rejax": ["rejax==0.1.3", "gymnax==0.0.9", f"{jax}=={ours}"],
        "stable-baselines3": ["stable-baselines3>=2.7", "torch==2.13.0"],
        "stable-baselines3-adapted": ["stable-baselines3>=2.7", "torch==2.13.0", f"-e{ROOT}"],
    }[library]


def python_of(library: str, backend: str) -> Path:
    """The interpreter that has `library`, which is installed on first use."""
    folder = HOME / f"{library}-{backend}-{sys.implementation.cache_tag}"
    python, receipt = folder / "bin/python", folder / "installed"
    wanted = requirements(library, backend)
    if not receipt.exists() or receipt.read_text().splitlines() != wanted:
        print(f"installing {' '.join(wanted)}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        install = [python, "-m", "pip", "install", "--quiet", *wanted]
        subprocess.run(install, check=True, stdout=sys.stderr)
        receipt.write_text("\n".join(wanted))
    return python
