"""Each kind of policy and of checkpoint in format 1, written by version 0.1.0.

Beside a finished run, NAME.npz has what its policies then answered to some observations. Beside
one that was cut short halfway, it has the policy and the rewards of the unbroken run.
"""

import functools
import shutil
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import jaxrl
from jaxrl import noise
from jaxrl.engine import programs
from jaxrl.engine.member import instance, rollouts
from jaxrl.runs.results import select_group

FILES = Path(__file__).parent / "1"
KEYS = jax.random.split(jax.random.key(0), 16)
QUICK = ["numbered-table", "bandit", "cut-table"]


def runs(cut):
    names = sorted(x.stem for x in FILES.glob("*.npz") if x.name.startswith("cut-") == cut)
    return [pytest.param(x, marks=[pytest.mark.slow] * (x not in QUICK)) for x in names]


@pytest.mark.parametrize("name", runs(cut=False))
def test_policies_answer_as_they_did_and_can_be_exported(name):
    run, answers = jaxrl.load(FILES / name), dict(np.load(FILES / f"{name}.npz"))
    for point in range(len(run.results)):
        member, then = run.member(point), select_group(str(point), answers)
        inputs = then["observation"], then.get("mask"), KEYS
        actions = jax.jit(jax.vmap(member.policy))(*inputs)
        np.testing.assert_allclose(actions, then["action"], atol=1e-5)
        for method in then.keys() & {"q_values", "state_values"}:
            values = jax.jit(jax.vmap(getattr(member.policy, method)))(then["observation"])
            np.testing.assert_allclose(values, then[method], rtol=1e-4, atol=1e-5)
        exported = jaxrl.export_policy(member.env, member.policy, keys=True)
        given = jax.tree.leaves((*inputs[:2], jax.random.key_data(KEYS)))
        np.testing.assert_allclose(exported.call(*given), then["action"], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "states", "actions"),
    [
        ("numbered-table", ["0", "2", "1"], ["1", "0"]),
        ("loose-table", ["#a", "high", "hihg"], ["go", "wait", "sell"]),
    ],
)
def test_a_table_keeps_its_meaning(name, states, actions):
    run = jaxrl.load(FILES / name)
    env = run.member().env
    assert (env.state_names, env.action_names) == (states, actions)
    value = jaxrl.evaluate_policy(env, run.policy(), gamma=0.9, horizon=env.time_limit)
    assert value.start_value == pytest.approx(run.summary["points"][0]["mean"])


@pytest.fixture
def earlier_noise(monkeypatch):
    """Training draws what it did in 0.1.0: a word for each evaluation, and a start at each step."""

    def draw_noise(env, agent, streams, num_envs, time):
        def draw_step(offset):
            draw = functools.partial(noise.draw, time=time.plus(offset), batch=(num_envs,))
            of_env = draw(env.step_noise, streams.step), draw(env.reset_noise, streams.reset)
            return draw(agent.act_noise(env), streams.act), of_env

        of_steps = jax.vmap(draw_step)(np.arange(agent.rollout_length, dtype=np.uint32))
        return of_steps, noise.draw(agent.learn_noise(env, num_envs), streams.learn, time)

    def step(env, current, action, draws):
        current, transition, outcome = instance.step(env, current, action, draws[0])
        return instance.reset_if(transition.ended, env, current, draws[1]), transition, outcome

    def count(_, instances, supply, ended):
        return instances, supply._replace(taken=supply.taken + ended)

    monkeypatch.setattr(rollouts, "_draw_noise", draw_noise)
    monkeypatch.setattr(rollouts, "instance", SimpleNamespace(step=step))
    monkeypatch.setattr(rollouts.Starter, "restart", count)
    monkeypatch.setattr(programs, "compiling", functools.cache(programs.compiling.__wrapped__))


@pytest.mark.usefixtures("earlier_noise")
@pytest.mark.parametrize("name", runs(cut=True))
def test_a_checkpoint_ends_as_the_unbroken_run_did(name, tmp_path):
    progress = []
    run = jaxrl.resume(shutil.copytree(FILES / name, tmp_path / name), progress=progress.append)
    assert [x.steps for x in progress] == [progress[0].total_steps]  # the second half alone
    found = jaxrl.load(run.directory).members.of("sweep", 0)
    for key, then in np.load(FILES / f"{name}.npz").items():
        np.testing.assert_allclose(found[key], then, rtol=1e-3, atol=1e-4, err_msg=key)
