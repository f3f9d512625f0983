import importlib.util
import os

import hypothesis
import jax
import pytest

# The processes of the tests share a GPU, if there is one.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# Three devices, so that few members already fail to divide evenly among them.
jax.config.update("jax_num_cpu_devices", 3)
jax.config.update("jax_numpy_rank_promotion", "raise")

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def baseline_only_on_request(request, monkeypatch):
    """The random agent's programs would add seconds to every run of every test."""
    if not any(request.node.get_closest_marker(name) for name in ("baseline", "slow")):
        monkeypatch.setattr("jaxrl.runs.stages.baseline_points", lambda *_: [])


@pytest.fixture
def accelerator(monkeypatch):
    """Traces what a GPU is given. No trace is shared with other tests."""
    jax.clear_caches()
    monkeypatch.setattr("jax.default_backend", lambda: "gpu")
    yield
    jax.clear_caches()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gymnax") and not importlib.util.find_spec("gymnax"):
        pytest.skip("needs gymnax; run `make test-gymnax`")
    if item.get_closest_marker("cpu") and jax.default_backend() != "cpu":
        pytest.skip("counts on the CPU's devices")


def pytest_configure(config):
    # Nearly all of the tests' time is compiling, and many compile the same programs.
    if cache := getattr(config, "cache", None):
        jax.config.update("jax_compilation_cache_dir", str(cache.mkdir("jax")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
