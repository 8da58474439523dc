import functools

import pytest

import savh_jax as savh
from tests.samples import clustered, small_split
from tests.sweeps import probe


@pytest.fixture
def probe_sweep():
    """`sweep` with the toy method, on a small set."""
    probe.RUNS.clear()
    data = clustered()
    return functools.partial(
        savh.sweep,
        data=data,
        split=small_split(data),
        method=probe.PROBE,
        n_bits=8,
        k=20,
        preprocess="none",
    )
