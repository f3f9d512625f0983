import re

import jax
import numpy as np
import pytest

from jaxrl import GPU_OPTIONS, Budget, Transition, model_of, solve
from jaxrl.agents import DDPG, DQN, PQN, LinearQ, QLearning, TDGammon
from jaxrl.backend import Layout, on_cpu
from jaxrl.engine import programs
from jaxrl.envs import Backgammon, CartPole, FrozenLake, GridWorld, Pendulum

BUDGET = Budget(100_000, 16)
HOST = re.compile(r"custom_call @\w*callback|stablehlo\.(infeed|outfeed|send|recv)")


class Talkative(CartPole):
    def observe(self, state):
        jax.debug.print("{}", state.angle)
        return super().observe(state)


def training_program(env, agent, width):
    """The jitted program that advances a cohort on two devices, and its arguments."""
    layout = Layout(tuple(jax.devices()[:2]), width)
    built = programs.build(layout, BUDGET, episodes=1)
    point = jax.tree.map(lambda x: programs.as_32_bit(np.full(layout.size, x)), (env, agent))
    members = jax.eval_shape(built.init, np.uint32(0), *point, np.zeros(layout.size, np.uint32))
    return built.advance, ((np.zeros(programs.CHUNK_SEGMENTS, np.int32), None), *point, members)


def precisions_in(text):
    products = [line for line in text.splitlines() if "stablehlo.dot_general" in line]
    return {re.search(r"precision = \[(\w+)|$", line)[1] for line in products}


@pytest.mark.usefixtures("accelerator")
@pytest.mark.parametrize(
    ("point", "precisions"),
    [
        ((CartPole(), DQN()), {"HIGHEST"}),
        ((CartPole(), PQN(matmul_precision="tensorfloat32")), {"HIGH"}),
        ((FrozenLake(), QLearning()), set()),
    ],
    ids=["dqn", "pqn", "table"],
)
def test_training_lowers_for_accelerators_with_no_host_and_no_float64(point, precisions):
    program, arguments = training_program(*point, width=4)
    text = program.trace(*arguments).lower(lowering_platforms=("cuda", "tpu")).as_text()
    assert "stablehlo.while" in text
    assert not HOST.search(text)
    assert "f64>" not in text
    assert precisions_in(text) == precisions


@pytest.mark.usefixtures("accelerator")
@pytest.mark.parametrize(
    "point",
    [
        (CartPole(), DQN()),
        (Pendulum(), DDPG()),
        (CartPole(), LinearQ(features="fourier")),
        (Backgammon(), TDGammon()),
    ],
    ids=lambda point: type(point[1]).__name__,
)
def test_a_policy_that_is_called_by_hand_multiplies_as_it_did_when_evaluated(point):
    step = Transition.zeros(point[0])
    _, policy = programs.shapes_of(BUDGET, programs.signature(point))
    arguments = policy, step.observation, step.mask, jax.random.key(0)
    assert precisions_in(jax.jit(type(policy).__call__).lower(*arguments).as_text()) == {"HIGHEST"}


@pytest.mark.usefixtures("accelerator")
def test_this_version_of_xla_knows_the_options_for_a_gpu():
    doubled = Layout(tuple(jax.devices()[:1]), 1).jit(lambda factor, x: factor * x, brief=False)
    assert doubled(2, np.ones(1)) == 2


@pytest.mark.cpu
@pytest.mark.parametrize(
    ("backend", "device", "options"),
    [("cpu", None, None), ("tpu", None, None), ("gpu", "cpu", None), ("gpu", None, GPU_OPTIONS)],
)
def test_the_solvers_give_gpu_options_only_to_a_gpu(monkeypatch, backend, device, options):
    model, given, jit = model_of(FrozenLake()), [], jax.jit

    def watching(function, **keywords):
        if function.__module__ == "jaxrl.planning.backups":
            given.append(keywords["compiler_options"])
        return jit(function, **keywords)

    monkeypatch.setattr("jax.default_backend", lambda: backend)
    monkeypatch.setattr("jax.jit", watching)
    with jax.default_device(device):
        solve(model, gamma=0.9)
        solve(model, gamma=0.9, horizon=3)
    jax.clear_caches()
    assert given == [options] * 2


@pytest.mark.cpu
def test_on_a_cpu_the_callers_precision_does_not_reach_training():
    with jax.default_matmul_precision("BF16_BF16_F32"):
        program, arguments = training_program(CartPole(), DQN(), width=1)
        text = program.lower(*arguments).as_text()
    assert precisions_in(text) == {"DEFAULT"}
    assert "bf16" not in text


def test_a_host_callback_would_be_found():
    program, arguments = training_program(Talkative(), DQN(), width=1)
    assert HOST.search(program.lower(*arguments).as_text())


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.slow
def test_the_replay_is_updated_in_place(width):
    program, arguments = training_program(CartPole(), DQN(buffer_size=1_000_000), width)
    compiled = program.lower(*arguments).compile()
    memory = compiled.memory_analysis()
    assert memory.alias_size_in_bytes > width * 44_000_000
    assert not re.search(r"1000000,11\]\S* copy\(", compiled.as_text())
    assert memory.temp_size_in_bytes < 4_000_000 or not on_cpu()  # cuBLAS takes 100 MB


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.slow
def test_a_table_is_updated_in_place(width):
    env = GridWorld(map=["S" + "." * 499, *["." * 500] * 499])
    program, arguments = training_program(env, QLearning(), width)
    copies = re.findall(r"250000,4\]\S* copy\(", program.lower(*arguments).compile().as_text())
    assert copies == []


def test_more_updates_make_no_larger_program():
    lowered = [
        program.lower(*arguments).as_text().count("\n")
        for program, arguments in (
            training_program(CartPole(), DQN(updates=k), 1) for k in (1, 128)
        )
    ]
    assert lowered[1] < 1.1 * lowered[0]


@pytest.mark.parametrize(("hidden", "brief"), [(64, True), (512, False)])
def test_only_a_small_network_is_evaluated_without_optimizing(monkeypatch, hidden, brief):
    monkeypatch.setattr(Layout, "jit", lambda _, function, brief, donate=(): brief)
    point = programs.signature((CartPole(), DQN(hidden_sizes=(hidden, hidden))))
    size = programs.nbytes(programs.shapes_of(BUDGET, point)[1])
    assert programs.build(Layout(tuple(jax.devices()[:1]), 1), BUDGET, 100, size).evaluate == brief


def test_an_operation_that_one_kernel_cannot_hold_still_compiles():
    def pooled(x):
        return jax.lax.reduce_window(x, -np.inf, jax.lax.max, (2,), (2,), "VALID").sum()

    program = Layout(tuple(jax.devices()[:1]), 1).jit(lambda _, x: jax.grad(pooled)(x), brief=False)
    assert program(0, np.float32([[1, 2, 4, 3]])).tolist() == [[0, 1, 1, 0]]
