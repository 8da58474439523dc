"""The SAVH paper's equations in float64 NumPy, as printed: samples are columns, all is dense.

It shares no code with the package. The benchmarks also use it, as the peer to beat.
"""

import numpy as np


def squared_distances(a, b):
    return np.maximum((a * a).sum(0)[:, None] + (b * b).sum(0)[None, :] - 2 * a.T @ b, 0)


def theta(x):
    n = x.shape[1]
    return squared_distances(x, x).sum() / (n * (n - 1))


def visual_laplacian(x, k):
    """Eqs. 1 and 2."""
    distances = squared_distances(x, x)
    n = len(distances)
    kernel = np.exp(-distances / (distances.sum() / (n * (n - 1))))
    np.fill_diagonal(distances, np.inf)
    chosen = np.zeros((n, n), bool)
    np.put_along_axis(chosen, np.argpartition(distances, k - 1, axis=1)[:, :k], True, axis=1)
    affinity = np.where(chosen | chosen.T, kernel, 0)
    return np.diag(affinity.sum(1)) - affinity


def topic_laplacian(text, topics):
    """Eqs. 3 to 7."""
    incidence = np.exp(-squared_distances(text, topics) / theta(text))
    scaled = incidence / np.sqrt(incidence.sum(1))[:, None]
    return np.eye(len(incidence)) - (scaled / incidence.sum(0)) @ scaled.T


def kmeans(x, n_clusters, rng, n_iterations=10):
    centres = x[:, rng.choice(x.shape[1], n_clusters, replace=False)]
    for _ in range(n_iterations):
        members = np.eye(n_clusters)[squared_distances(x, centres).argmin(1)]
        counts = members.sum(0)
        centres = np.where(counts > 0, x @ members / np.maximum(counts, 1), centres)
    return centres


def start(x1, x2, eta, n_bits):
    """The minimiser of the plain factorisation (section 4.4)."""
    z = np.vstack([x1, np.sqrt(eta) * x2])
    values, vectors = np.linalg.eigh(z @ z.T)
    top = (vectors[:, ::-1][:, :n_bits] / np.sqrt(values[::-1][:n_bits])).T @ z
    return np.sqrt(z.shape[1]) * top


def objective(x1, x2, laplacian, y, eta, lam):
    """Eq. 10, at the best U."""
    errors = [np.sum((x - x @ y.T / y.shape[1] @ y) ** 2) for x in (x1, x2)]
    return errors[0] + eta * errors[1] + lam * np.sum(y @ laplacian * y)


def optimum(x1, x2, laplacian, eta, lam, n_bits):
    n = x1.shape[1]
    matrix = (x1.T @ x1 + eta * x2.T @ x2) / n - lam * laplacian
    return np.sqrt(n) * np.linalg.eigh(matrix)[1][:, ::-1][:, :n_bits].T


def alm(x1, x2, laplacian, y, *, eta, lam, mu, rho, n_iterations, history=None):
    """Algorithm 1. `history`, if it is a list, gets each iteration's Y, Eq. 12 and residuals."""
    n = y.shape[1]
    xs, weights = (x1, x2), (1, eta)
    us = [x @ y.T / n for x in xs]
    products = [u @ y for u in us]
    es, e3 = [np.zeros_like(x) for x in xs], np.zeros_like(y)
    for _ in range(n_iterations):
        slacks = [(mu * (x - p) + e) / (2 + mu) for x, p, e in zip(xs, products, es, strict=True)]
        targets = [x - a + e / mu for x, a, e in zip(xs, slacks, es, strict=True)]
        us = [t @ y.T / n for t in targets]
        b = y + e3 / mu - lam / mu * (y @ laplacian)
        bl = b @ laplacian
        if history is not None:
            augmented = lam * np.sum(y * bl) + mu / 2 * np.sum((y - b + e3 / mu) ** 2)
            for w, a, t, u in zip(weights, slacks, targets, us, strict=True):
                augmented += w * (np.sum(a**2) + mu / 2 * np.sum((t - u @ y) ** 2))
        c = b - e3 / mu - lam / mu * bl + us[0].T @ targets[0] + eta * us[1].T @ targets[1]
        p, _, qt = np.linalg.svd(c, full_matrices=False)
        y = np.sqrt(n) * p @ qt
        products = [u @ y for u in us]
        gaps = [x - p - a for x, p, a in zip(xs, products, slacks, strict=True)]
        es = [e + mu * gap for e, gap in zip(es, gaps, strict=True)]
        e3 = e3 + mu * (y - b)
        mu *= rho
        if history is not None:
            stacked = np.vstack([gaps[0], np.sqrt(eta) * gaps[1]])
            history.append(
                {
                    "y": y,
                    "augmented_objective": augmented,
                    "factor_residual": np.sqrt(np.mean(stacked**2)),
                    "split_residual": np.sqrt(np.mean((y - b) ** 2)),
                }
            )
    return y


def hash_function(x1, y, xi):
    """Eqs. 29 and 30: W and b."""
    w = np.linalg.solve(x1 @ x1.T + xi * np.eye(len(x1)), x1 @ y.T)
    return w, w.T @ x1.mean(1)
