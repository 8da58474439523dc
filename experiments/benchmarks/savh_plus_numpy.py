"""savh-plus's default fit at 64 bits or more, in float32 NumPy and SciPy: the benchmark's peer.

It takes the same steps on the same sizes, with BLAS's symmetric products and work in place.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import linalg, sparse, special
from scipy.linalg import blas

Matrix = np.ndarray
Hash = Callable[[Matrix], Matrix]
N_ANCHORS, N_NEIGHBORS, N_STEPS, BLOCK = 5000, 50, 40, 2048


def unit(x: Matrix) -> Matrix:
    return x / np.sqrt(np.maximum(np.einsum("ij,ij->i", x, x), 1e-30))[:, None]


def blocks(n_rows: int) -> Iterator[slice]:
    return (slice(first, first + BLOCK) for first in range(0, n_rows, BLOCK))


def sample(n_rows: int, limit: int) -> Matrix:
    return np.sort(np.random.RandomState(0).permutation(n_rows)[:limit])


def scaler(train: Matrix, *, words: bool) -> Hash:
    used = np.count_nonzero(train, axis=0)
    weights = np.log((1 + len(train)) / (1 + used) + 0.5).astype(np.float32) if words else 1
    root = np.sqrt if not words and train.min() >= 0 else np.asarray
    mean = unit(root(train) * weights).mean(axis=0)
    return lambda x: unit(unit(root(x) * weights) - mean)


def components(x: Matrix, k: int) -> Matrix:
    some = x[sample(len(x), 16_384)]
    mean = some.mean(axis=0)
    some -= mean
    axes = np.ascontiguousarray(linalg.eigh(some.T @ some, driver="evd")[1][:, -k:])
    return x @ axes - mean @ axes


def join(image: Matrix, text: Matrix) -> Matrix:
    n = len(image)
    text = text - text.mean(axis=0)
    variances = np.mean(text**2, axis=0)
    text /= np.sqrt(variances + 2 * variances.mean())
    x = image - image.mean(axis=0)
    influence = x @ linalg.inv(x.T @ x + (1 + n / 400) * np.eye(x.shape[1], dtype=np.float32))
    leverage = np.einsum("ij,ij->i", influence, x)[:, None] + 1 / n
    predicted = (influence @ (x.T @ text) - leverage * text) / (1 - leverage)

    a, b = unit(text), unit(predicted)
    z = np.einsum("ij,ij->i", a, b) * n / np.sqrt(np.sum((a.T @ a) * (b.T @ b)))
    share = float(np.clip(np.sign(z).mean(), 1e-3, 1 - 0.5 / n))
    mean = max(z.mean() / share, 0)
    variance = max((np.mean(z**2) - 1 + share) / share - mean**2, 1)
    z = np.maximum(z, 0)
    evidence = (z**2 - (z - mean) ** 2 / variance - np.log(variance)) / 2
    trust = special.expit(np.log(3 * share / (1 - share)) + evidence).astype(np.float32)
    worth = float(np.clip((share - 3 / n**0.5) / 0.4, 0, 1))

    cross = text.T @ predicted / n
    values, directions = linalg.eigh((cross + cross.T) / 2, driver="evd")
    turn = directions * np.maximum(values, 0) ** 0.3
    own, guess = unit(text @ turn), unit(predicted @ turn)
    return np.hstack([image, (1.5 * worth) ** 0.5 * unit(guess + trust[:, None] * (own - guess))])


def neighbor_weights(points: Matrix) -> sparse.csr_array:
    n, k = len(points), N_NEIGHBORS
    cosines = points @ points.T
    np.fill_diagonal(cosines, -2)
    ids = np.argpartition(cosines, -k, axis=1)[:, -k:]
    cosines = np.take_along_axis(cosines, ids, axis=1)
    weights = np.exp(8 * (cosines - 1))
    weights /= np.sqrt(weights.sum(axis=1))[ids]
    weights[cosines < cosines.min(axis=1)[ids] - 5e-6] *= 0.05
    weights /= weights.sum(axis=1, keepdims=True)
    return sparse.csr_array((weights.ravel(), ids.ravel(), k * np.arange(n + 1)), shape=(n, n))


def anchor_codes(points: Matrix, n_bits: int, rng: np.random.Generator) -> Matrix:
    graph, start = neighbor_weights(points), unit(components(points, n_bits))
    start = start @ linalg.polar(start.T @ rng.standard_normal(start.shape, np.float32))[0]
    weight, beta, radius = 0.01 * N_NEIGHBORS * n_bits, float(np.log2(n_bits)), n_bits**0.5
    position, velocity, scale = radius * start, np.zeros_like(start), np.zeros_like(start[:, :1])
    for step in range(N_STEPS):
        relaxed = np.tanh((1 + 2 * step / N_STEPS) * position)
        lengths = np.linalg.norm(relaxed, axis=1, keepdims=True)
        own, negatives = relaxed / lengths, rng.integers(len(points), size=256)
        nearness = np.exp(own @ (beta * own[negatives]).T)
        nearness[negatives, np.arange(256)] = 0
        push = nearness @ own[negatives] / nearness.sum(axis=1, keepdims=True)
        slope = (weight * (push - graph @ own) - start) / (1 + weight)
        slope -= own * np.einsum("ij,ij->i", slope, own)[:, None]
        gradient = slope * (1 - relaxed**2) / lengths
        velocity += 0.2 * (gradient - velocity)
        scale += 0.05 * (np.mean(gradient**2, axis=1, keepdims=True) - scale)
        move = velocity / np.sqrt(scale / (1 - 0.95 ** (step + 1)) + 1e-12)
        position = radius * unit(position - 0.2 * move)
    return np.sign(position)


def kernel_hash(x: Matrix, codes: Matrix) -> Hash:
    anchors = x[sample(len(x), N_ANCHORS)]
    gamma, m = 3 / (2 * float(anchors.var(axis=0).sum())), len(anchors)
    stretched = 2 * gamma * anchors

    def kernel(rows: Matrix) -> Matrix:  # every row has length 1
        values = rows @ stretched.T
        values -= 2 * gamma
        return np.exp(values, out=values)

    matrix, ridge, right = kernel(anchors).T, 0.05, codes
    if len(x) > m:
        matrix, ridge, right = 0.05 * matrix, 0.0, np.zeros_like(codes[:m])
        for rows in blocks(len(x)):
            values = kernel(x[rows])
            matrix = blas.ssyrk(1.0, values.T, 1.0, matrix, lower=True, overwrite_c=True)
            right += values.T @ codes[rows]
    matrix[np.diag_indices(m)] += ridge + 1.2e-7 * m**0.5 * matrix.diagonal().max()
    factor = linalg.cho_factor(matrix, lower=True, overwrite_a=True, check_finite=False)
    weights = linalg.cho_solve(factor, right, check_finite=False)
    return lambda rows: kernel(rows) @ weights


def fit(image: Matrix, text: Matrix, n_bits: int = 64, seed: int = 0) -> Hash:
    """Learn both hash functions, and return the one that packs pictures into codes."""
    image, text = image.astype(np.float32), text.astype(np.float32)
    scale = scaler(image, words=False)
    image, text = scale(image), scaler(text, words=True)(text)
    joined = join(unit(components(image, 256)), components(text, 256))
    anchors = sample(len(joined), N_ANCHORS)
    points = unit(joined - joined[anchors].mean(axis=0))
    voters = points[anchors]
    lent = anchor_codes(voters, n_bits, np.random.default_rng(seed))
    votes = [np.exp(20 * points[rows] @ voters.T) @ lent for rows in blocks(len(points))]
    codes = np.sign(np.vstack(votes))
    codes[anchors] = lent
    kernel_hash(text[anchors], lent)
    project = kernel_hash(image, codes)

    def encode(pictures: Matrix) -> Matrix:
        real = [project(scale(pictures[rows].astype(np.float32))) for rows in blocks(len(pictures))]
        return np.packbits(np.vstack(real) > 0, axis=1, bitorder="little")

    return encode
