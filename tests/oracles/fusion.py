"""SGEH's Algorithm 1 with dense float64 matrices, a row at a time, and the eigenvalue test."""

import numpy as np
from scipy.spatial.distance import cdist

EPS = np.finfo(float).eps


def simplex(q):
    u = np.sort(q)[::-1]
    cuts = (np.cumsum(u) - 1) / np.arange(1, len(u) + 1)
    return np.maximum(q - cuts[u > cuts][-1], 0)


def spectrum(z):
    w = (z + z.T) / 2
    return np.linalg.eigh(np.diag(w.sum(1)) - w)


def fuse(image, text, k, c, exact=False):
    """Return Z, the modality weights, the last λ used and the number of iterations."""
    m = len(image)
    distances = []
    for f in (image, text):
        x = (f - f.mean(1, keepdims=True)) / f.std(1, ddof=1, keepdims=True)
        distances.append(cdist(x, x, "sqeuclidean") + np.diag(np.full(m, np.inf)))

    def modality_graph(e, pull):
        s = np.zeros((m, m))
        for i in range(m):
            near = np.argsort(e[i], kind="stable")[: k + 1]
            g = e[i, near] - pull[i, near]
            gaps = (g.max() if exact else g[k]) - g
            s[i, near] = np.maximum(gaps / (gaps.sum() + EPS), 0)
        return s

    z = sum(modality_graph(e, np.zeros((m, m))) for e in distances) / 2
    w, lam, d = [0.5, 0.5], 1.0, spectrum(z)[1][:, :c]
    for iteration in range(1, 21):
        s = [modality_graph(e, 2 * weight * z) for e, weight in zip(distances, w, strict=True)]
        w = [1 / (2 * np.linalg.norm(z - graph)) for graph in s]
        h = cdist(d, d, "sqeuclidean")
        if exact:
            q = (w[0] * s[0] + w[1] * s[1] - lam * h / 2) / sum(w)
        else:
            q = (s[0] + s[1]) / 2 - lam / 8 * (1 / w[0] + 1 / w[1]) * h
        z = np.zeros((m, m))
        for i, support in enumerate(s[0] + s[1] > 0):
            z[i, support] = simplex(q[i, support])
        values, vectors = spectrum(z)
        if values[:c].sum() > 1e-10:
            lam, d = 2 * lam, vectors[:, :c]
        elif values[: c + 1].sum() < 1e-10:
            lam /= 2
        else:
            return z, w, lam, iteration
    raise AssertionError("the oracle did not reach c components")
