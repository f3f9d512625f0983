"""Each arrangement for speed gives what the plain operation does."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxrl.backend import cost, layers, loops, unrolled
from jaxrl.backend.indexing import flag_at
from jaxrl.backend.sparse import map_where


@pytest.mark.parametrize("size", [1, 32, 169, 600])
@pytest.mark.parametrize("density", [0, 0.5, 1])
def test_flags_are_read_as_by_indexing(size, density):
    flags = np.random.default_rng(size).random(size) < density
    np.testing.assert_array_equal(jax.jit(lambda x: flag_at(flags, x))(np.arange(size)), flags)


@given(st.lists(st.sampled_from([-np.inf, 0.0, 1.0]), min_size=4, max_size=4))
def test_the_unrolled_argmax_takes_the_first_of_ties(values):
    assert unrolled.argmax(jnp.array(values)) == np.argmax(values)


@pytest.mark.parametrize("density", [0, 0.1, 1])
def test_wanted_rows_are_mapped_under_nested_vmaps(density):
    def update(factor, offset, inputs, wanted):
        return map_where(lambda x, y: x[0] * y + x[1], (factor, offset), inputs, -inputs, wanted)

    random = np.random.default_rng(0)
    factors, inputs = random.integers(9, size=(2, 3)), random.integers(9, size=(3, 7))
    wanted = random.random((2, 3, 7)) < density
    mapped = jax.jit(jax.vmap(jax.vmap(update, (0, None, 0, 0)), (0, None, None, 0)))
    expected = np.where(wanted, factors[..., None] * inputs + 5, -inputs)
    np.testing.assert_array_equal(mapped(factors, 5, inputs, wanted), expected)


def test_work_counts_the_passes_of_a_loop_and_knows_when_it_cannot():
    def doubled(x, count):
        return jax.lax.fori_loop(0, count, lambda _, y: 2 * y, x)

    assert 1000 <= cost.work(lambda x: doubled(x, 100), jnp.ones(10)) < 1200
    assert cost.work(doubled, jnp.ones(10), 100) == np.inf


@pytest.mark.usefixtures("accelerator")
@pytest.mark.parametrize("count", [0, 5])
def test_a_packed_loop_keeps_every_kind_of_leaf(count):
    def body(index, carry):
        return jax.tree.map(lambda x: ~x if x.dtype == bool else x - index.astype(x.dtype), carry)

    carry = jnp.float32(-0.5), jnp.arange(6).reshape(2, 3), jnp.uint32(2), jnp.ones(99), jnp.bool(1)
    expected = jax.lax.fori_loop(jnp.int32(0), count, body, carry)
    chex.assert_trees_all_equal(loops.repeat(0, count, body, carry, packed=True), expected)


@pytest.mark.usefixtures("accelerator")
@pytest.mark.parametrize("shape", [(4, 20), (20, 3)])
def test_a_narrow_layer_on_a_gpu_has_the_values_and_gradients_of_a_product(shape):
    def outputs(product):
        def loss(x, kernel):
            return jnp.sum(jnp.sin(jax.vmap(product, (0, None))(x, kernel)))

        return jax.jit(jax.value_and_grad(loss, (0, 1)))(x, kernel)

    random = np.random.default_rng(0)
    x, kernel = (random.normal(size=y).astype(np.float32) for y in ((5, shape[0]), shape))
    with jax.default_matmul_precision("float32"):
        chex.assert_trees_all_close(outputs(layers.vecmat), outputs(jnp.dot), atol=1e-4)
