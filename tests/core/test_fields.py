import dataclasses
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl.core import Box, Discrete, FieldError, Fields, field


class Example(Fields):
    rate: float = field(0.5, gt=0, le=1, help="A leaf.")
    layers: tuple[int, ...] = field((4,), ge=1, help="Static.")
    kind: Literal["plain", "fancy"] = field("plain", help="A choice.")


class Derived(Example):
    rate: float = 0.25


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"rate": 1.5}, "rate: 1.5 .* less than or equal to 1"),
        ({"rate": float("nan")}, "rate: nan .* finite"),
        ({"rate": True}, "not a switch"),
        ({"rat": 0.1}, "Did you mean 'rate'"),
        ({"layers": 4}, r"a list, such as \[4\]"),
        ({"layers": [4, 0]}, "Each entry should be greater than or equal to 1"),
        ({"kind": "Fancy!"}, "Did you mean 'fancy'"),
    ],
)
def test_bad_values_are_refused_with_the_fix(values, message):
    with pytest.raises(FieldError, match=message):
        Example(**values)
    with pytest.raises(FieldError, match=message):
        Example().replace(**values)


def test_values_take_their_declared_type():
    assert Example(rate=np.float32(1), layers=jnp.array([2, 3])) == Example(rate=1, layers=(2, 3))


def test_fields_are_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Example().rate = 0.1


def test_a_new_default_keeps_the_bounds():
    assert Derived().rate == 0.25
    with pytest.raises(FieldError):
        Derived(rate=2)


def test_leaves_batch_and_differentiate():
    assert jax.tree.leaves(Example()) == [0.5]
    batch = jax.vmap(lambda rate: Example(rate=rate))(jnp.array([0.25, 0.5]))
    assert jax.vmap(jax.grad(lambda example: example.rate**2))(batch).rate.tolist() == [0.5, 1]


def test_a_static_field_cannot_be_traced():
    with pytest.raises(FieldError, match="is static"):
        jax.jit(lambda size: Example(layers=(size,)))(3)


def test_spaces_know_their_members():
    assert [Discrete(2).contains(x) for x in (1, 7, -1, 1.0, [1])] == [True] + [False] * 4
    box = Box(-1, [1, np.inf])
    assert box.contains(np.float32([1, 9]))
    assert not any(map(box.contains, (np.float32([2, 0]), np.float32([0]), np.int32([0, 0]))))
    assert {box} == {Box([-1, -1], [1, np.inf])} != {Box(-1, 1, (2,))}
