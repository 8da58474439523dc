"""Plain NumPy answers, written from the definitions, and codes to ask about."""

import numpy as np

LADDER = np.array([[0], [1], [3], [7], [15]], np.uint8)
ZERO = np.zeros((1, 1), np.uint8)


def make_codes(n, n_bits, seed=0, noise=0.5):
    """Codes around eight centres: random at `noise` 0.5, and full of ties when it is small."""
    centres = np.random.default_rng(n_bits).random((8, n_bits)) < 0.5
    generator = np.random.default_rng(seed)
    bits = centres[generator.integers(8, size=n)] ^ (generator.random((n, n_bits)) < noise)
    return np.packbits(bits, axis=1, bitorder="little")


def ranking(queries, database):
    """Every distance in ranked order, and the ranking."""
    rows = [np.bitwise_count(database ^ query).sum(1, dtype=np.uint16) for query in queries]
    distances = np.array(rows).reshape(len(queries), len(database))
    order = np.argsort(distances, axis=1, kind="stable")
    return np.take_along_axis(distances, order, axis=1).astype(int), order


def assert_nearest(found, queries, database, k):
    distances, ids = ranking(queries, database)
    spare = ((0, 0), (0, max(0, k - len(database))))
    np.testing.assert_array_equal(found[1], np.pad(ids[:, :k], spare, constant_values=-1))
    expected = np.pad(distances[:, :k], spare, constant_values=2**31 - 1)
    np.testing.assert_array_equal(found[0], expected)


def assert_within(matches, queries, database, radius):
    for match, distances, ids in zip(matches, *ranking(queries, database), strict=True):
        np.testing.assert_array_equal(match.ids, ids[distances <= radius])
        np.testing.assert_array_equal(match.distances, distances[distances <= radius])


def precisions(hits):
    """The precision at each hit of one ranked list."""
    return [(number + 1) / (place + 1) for number, place in enumerate(np.flatnonzero(hits))]


def average_precision(hits):
    return np.mean(precisions(hits) or [0])
