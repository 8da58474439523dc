import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from savh_jax.linalg.sparse import SparseRows, product_by_gathers, sparse_product


@pytest.mark.parametrize("product", [jax.jit(sparse_product), jax.jit(product_by_gathers)])
@given(seed=st.integers(0, 2**16))
def test_the_product_is_scipys_with_empty_and_crowded_rows(product, seed):
    rng = np.random.default_rng(seed)
    lengths = rng.multinomial(300, rng.dirichlet(np.full(20, 0.2)))
    starts = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
    matrix = SparseRows(
        rng.standard_normal(300, "f"), rng.integers(20, size=300, dtype="i"), starts
    )
    columns = rng.standard_normal((20, 3), "f")
    expected = csr_array(tuple(matrix), shape=(20, 20)) @ columns.astype(float)
    np.testing.assert_allclose(product(matrix, columns), expected, atol=1e-4)


def test_an_accelerator_adds_nothing_by_a_scatter():
    matrix = SparseRows(np.ones(4, "f"), np.zeros(4, "i"), np.arange(5, dtype="i"))
    lowered = jax.export.export(jax.jit(sparse_product), platforms=["cuda"])
    assert "stablehlo.scatter" not in lowered(matrix, np.ones((4, 2), "f")).mlir_module()
