"""Average precision when items at one distance come in random order, and hence by chance."""

import numpy as np

__all__ = ["chance_average_precision", "tie_aware_average_precision"]


def tie_aware_average_precision(counts: np.ndarray, k: int) -> np.ndarray:
    """Return each query's AP@k, averaged exactly over all orders within ties.

    Take a group of `m` places with `x` hits in random order, after `N` places with `h` hits. Its
    `j`-th place is a hit with probability `x / m`, and the expected precision there is then
    `(h + 1 + (j − 1)(x − 1)/(m − 1)) / (N + j)`. In the group that the cut-off divides, `x` is
    hypergeometric; it changes the divisor too, so AP is averaged over its values.

    Args:
        counts: `(queries, distances, 2)` numbers of irrelevant and of relevant items.
        k: the cut-off, at most the number of items.
    """
    harmonic = np.concatenate([[0], np.cumsum(1 / np.arange(1, k + 1))])
    return np.array([_expected(query.sum(1), query[:, 1], k, harmonic) for query in counts])


def chance_average_precision(n_relevant: np.ndarray, n_items: int, k: int) -> np.ndarray:
    """Return each query's expected AP@k under a random ranking: one tie of all the items."""
    values, inverse = np.unique(n_relevant, return_inverse=True)
    counts = np.stack([n_items - values, values], axis=-1)[:, None]
    return tie_aware_average_precision(counts, k)[inverse]


def _expected(sizes: np.ndarray, relevant: np.ndarray, k: int, harmonic: np.ndarray) -> float:
    before, hits_before = sizes.cumsum() - sizes, relevant.cumsum() - relevant
    cut = np.searchsorted(before + sizes, k)
    whole = _group_sum(before[:cut], hits_before[:cut], sizes[:cut], relevant[:cut], harmonic)
    n_taken = k - before[cut]
    hits, chances = _hypergeometric(sizes[cut], relevant[cut], n_taken)
    sums = whole.sum() + _group_sum(before[cut], hits_before[cut], n_taken, hits, harmonic)
    return float(chances @ (sums / np.maximum(hits_before[cut] + hits, 1)))


def _group_sum(
    before: np.ndarray,
    hits_before: np.ndarray,
    size: np.ndarray,
    hits: np.ndarray,
    harmonic: np.ndarray,
) -> np.ndarray:
    """Return the expected sum of the precision at a group's hits."""
    inverse_places = harmonic[before + size] - harmonic[before]
    others = (hits - 1) / np.maximum(size - 1, 1) * (size - (before + 1) * inverse_places)
    return hits / np.maximum(size, 1) * ((hits_before + 1) * inverse_places + others)


def _hypergeometric(size: int, relevant: int, n_taken: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the possible numbers of hits among `n_taken` items, and their probabilities.

    Importing `scipy.stats` for this would take longer than most evaluations.
    """
    hits = np.arange(max(0, n_taken - size + relevant), min(n_taken, relevant) + 1)
    x = hits[:-1]
    ratios = (relevant - x) * (n_taken - x) / ((x + 1) * (size - relevant - n_taken + x + 1))
    logs = np.concatenate([[0], np.log(ratios).cumsum()])
    weights = np.exp(logs - logs.max())
    return hits, weights / weights.sum()
