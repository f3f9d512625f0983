from types import SimpleNamespace

import jax
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxrl import InputError
from jaxrl.agents import Random
from jaxrl.backend import Layout, resources
from jaxrl.engine import Evaluation, Plan, Population
from jaxrl.envs import CartPole
from tests.probes import Recorder


def population_of(seeds):
    points = {0: (CartPole(), Random())}
    return Population("", points, Plan(steps=1), Evaluation(gamma=0.9), range(seeds))


@pytest.mark.cpu
@given(st.integers(1, 10**6), st.integers(100, 10**7))
def test_cohorts_cover_the_members_with_little_padding(members, member_bytes):
    layout = Layout.choose(members, member_bytes, member_bytes)
    cohorts = -(-members // layout.size)
    assert len(layout.devices) == min(members, 3)
    spare = 8 if layout.width > 64 else 1  # a wide cohort is padded to whole vectors
    assert cohorts * layout.size - members < cohorts * len(layout.devices) * spare


@pytest.mark.parametrize(("host", "widths"), [(10**9, [4, 100, 51]), (1000, [4, 25, 21])])
def test_accelerators_take_as_many_members_as_their_memory_and_the_hosts_allow(
    monkeypatch, host, widths
):
    card = SimpleNamespace(memory_stats=lambda: {"bytes_limit": 2000})
    monkeypatch.setattr("jax.local_devices", lambda: [card] * 2)
    monkeypatch.setattr("jax.default_backend", lambda: "gpu")
    monkeypatch.setattr("jaxrl.backend.layout.host_memory", lambda: host)
    assert [Layout.choose(members, 5, 10).width for members in (7, 200, 201)] == widths


def test_a_refused_cohort_is_measured_at_a_width_that_compiles(monkeypatch):
    def compiled(_, layout):
        if layout.width > 1000:
            raise jax.errors.JaxRuntimeError("out of memory")
        return SimpleNamespace(device_bytes=10**6 + 10**5 * layout.width)

    population = population_of(30_000)
    monkeypatch.setattr("jax.default_backend", lambda: "gpu")
    monkeypatch.setattr("jaxrl.engine.Population.compile", compiled)
    assert population.working_bytes == pytest.approx(10**5, rel=0.1)


def test_a_member_that_cannot_fit_is_refused():
    population = population_of(1)
    population.state_bytes = 10**15
    with pytest.raises(InputError, match="Lower num_envs"):
        _ = population.layout


@given(st.integers(1, 10**8), st.integers(1, 5000), st.integers(1, 64), st.integers(1, 100))
def test_a_plan_exceeds_its_steps_by_less_than_a_rollout(steps, num_envs, length, points):
    plan = Plan.for_agent(Recorder(rollout_length=length), steps, num_envs, points)
    assert 0 <= plan.steps - steps < num_envs * length
    point_of_each, rollouts = zip(*plan.segments(), strict=True)
    assert sum(rollouts) == plan.rollouts
    assert max(rollouts) * plan.rollout_steps <= 2**24
    assert set(point_of_each) == set(range(plan.curve_points))


@pytest.mark.parametrize(
    ("groups", "files", "memory", "cores"),
    [
        ("0::/", {"memory.max": "max", "cpu.max": "max 100000"}, None, 64),
        ("0::/job/step", {"job/memory.max": "1000", "job/step/cpu.max": "150000 100000"}, 1000, 2),
        (
            "4:cpu,cpuacct:/docker/a\n3:memory:/docker/a\n0::/",
            {
                "memory/memory.limit_in_bytes": "2000",
                "cpu/cpu.cfs_quota_us": "300000",
                "cpu/cpu.cfs_period_us": "100000",
            },
            2000,
            3,
        ),
        (
            "4:cpu:/\n3:memory:/slurm/job",
            {
                "memory/slurm/job/memory.limit_in_bytes": "3000",
                "memory/memory.limit_in_bytes": str(2**63 - 4096),
                "cpu/cpu.cfs_quota_us": "-1",
                "cpu/cpu.cfs_period_us": "100000",
            },
            3000,
            64,
        ),
    ],
    ids=["none", "version 2", "version 1 in a container", "version 1 under Slurm"],
)
def test_the_limits_of_control_groups(tmp_path, monkeypatch, groups, files, memory, cores):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(resources, "ROOT", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert resources.host_memory() == (memory or psutil.virtual_memory().total)
    assert resources.usable_cores() == cores
