from typing import Any, NamedTuple

import numpy as np
import pytest

from jaxrl import InputError, engine
from jaxrl.engine.member.metrics import MetricSums
from jaxrl.runs.store import migrations


class Theirs(NamedTuple):
    online: Any
    online_steps: Any


class Ours(Theirs):
    pass


def snapshot(state, sums=None):
    member = engine.Member(state, *[None] * (len(engine.Member._fields) - 1))
    return engine.Snapshot(member, sums or MetricSums(np.ones((1, 1, 1)), ("steps",)), {}, 3)


@pytest.mark.parametrize(("cls", "name"), [(Ours, "params.w"), (Theirs, "online.params.w")])
def test_a_renamed_attribute_keeps_its_stored_name_in_our_classes_only(monkeypatch, cls, name):
    rows = {"online.params": "params", "online": "unused"}
    monkeypatch.setattr(migrations, "_STORED_NAMES", {Ours: rows})
    written = snapshot(cls({"params": {"w": np.ones((1, 2))}}, np.zeros(1)))
    arrays = migrations.encode_snapshot(written)
    assert {f"member/agent_state.{name}", "member/agent_state.online_steps"} < arrays.keys()
    like = snapshot(cls({"params": {"w": np.empty(2)}}, np.empty(())))
    np.testing.assert_equal(migrations.decode_snapshot(arrays, like).members, written.members)


def test_a_leaf_of_another_shape_is_refused():
    arrays = migrations.encode_snapshot(snapshot(np.ones((1, 2))))
    with pytest.raises(InputError, match="agent_state does not fit"):
        migrations.decode_snapshot(arrays, snapshot(np.empty(3)))


def test_the_stored_order_of_the_sums_does_not_follow_the_engines():
    stored = ["loss", "loss/count", "episodes", "hits", "return", "episode_length", "steps"]
    sums = MetricSums(np.arange(7)[None, None, ::-1], tuple(stored[::-1]), ("loss/count", "loss"))
    arrays = migrations.encode_snapshot(snapshot(None, sums))
    assert arrays["sums"].ravel().tolist() == list(range(7))
    found = migrations.decode_snapshot(arrays, snapshot(None, sums)).sums
    np.testing.assert_array_equal(found.values, sums.values)
