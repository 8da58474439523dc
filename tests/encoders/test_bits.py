import faiss
import jax
import numpy as np
import pytest

from savh_jax.encoders.bits import pack_bits, signs, unpack_bits


def test_the_lowest_bit_comes_first():
    real = np.full((1, 12), -1.0)
    real[0, [0, 11]] = 1
    assert pack_bits(real).tolist() == [[1, 8]]


def test_there_is_one_rule_for_zero():
    real = np.array([[0.0, -0.0, 1e-30, -1, np.nan]], np.float32)
    assert pack_bits(real).tolist() == [[0b100]]
    assert signs(real).tolist() == [[-1, -1, 1, -1, -1]]
    assert signs(real.astype(np.float16)).dtype == np.float16


@pytest.mark.parametrize("n_bits", [1, 13, 1024])
def test_unpacking_undoes_packing(n_bits):
    real = np.random.default_rng(0).normal(size=(2, 5, n_bits))
    found = jax.jit(lambda real: unpack_bits(pack_bits(real), n_bits))(real)
    np.testing.assert_array_equal(found, real > 0)


def test_the_layout_is_that_of_faiss():
    real, expected = np.random.default_rng(0).normal(size=64).astype("f"), np.zeros(8, np.uint8)
    faiss.real_to_binary(64, faiss.swig_ptr(real), faiss.swig_ptr(expected))
    np.testing.assert_array_equal(pack_bits(real), expected)
