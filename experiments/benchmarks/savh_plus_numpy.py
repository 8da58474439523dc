"""savh-plus's default fit past 5,000 rows, in float32 NumPy and SciPy: the benchmark's peer.

It takes the same steps on the same sizes, with BLAS's symmetric products and work in place.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import linalg, sparse, special

Matrix = np.ndarray
Hash = Callable[[Matrix], Matrix]
N_ANCHORS, N_NEIGHBORS, N_STEPS, BLOCK = 5000, 50, 30, 2048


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


def centred(x: Matrix) -> Matrix:
    return x - x.mean(axis=0)


def components(x: Matrix, k: int) -> Matrix:
    x = centred(x)
    return x @ np.ascontiguousarray(linalg.eigh(x.T @ x, driver="evd")[1][:, : -k - 1 : -1])


def leave_one_out(x: Matrix, targets: Matrix, penalty: float) -> Matrix:
    x = centred(x)
    influence = x @ linalg.inv(x.T @ x + penalty * np.eye(x.shape[1], dtype=np.float32))
    leverage = np.einsum("ij,ij->i", influence, x)[:, None] + 1 / len(x)
    return (influence @ (x.T @ targets) - leverage * targets) / (1 - leverage)


def weigh(image: Matrix, text: Matrix) -> tuple[Matrix, Matrix, float]:
    n, variances = len(image), np.mean(text**2, axis=0)
    text /= np.sqrt(variances + 2 * variances[:256].mean())
    predicted = leave_one_out(image, text, 1 + n / 400)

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
    axes = (directions * np.maximum(values, 0) ** 0.3)[:, :-257:-1].copy()
    text, predicted = text @ axes, predicted @ axes
    own, guess = unit(text), unit(predicted)
    visible = predicted[:, :128] / np.sqrt(np.vdot(text, text) / n)
    return unit(guess + trust[:, None] * (own - guess)), visible, worth


def neighbor_weights(points: Matrix) -> sparse.csr_array:
    n, k, anchors = len(points), N_NEIGHBORS + 1, sample(len(points), N_ANCHORS)
    ids, cosines, among = np.empty((n, k), int), np.empty((n, k), np.float32), points[anchors]
    for rows in blocks(n):
        products = points[rows] @ among.T
        places = np.argpartition(products, -k, axis=1)[:, -k:]
        ids[rows], cosines[rows] = anchors[places], np.take_along_axis(products, places, axis=1)
    weights = np.exp(8 * (cosines - 1)) * (ids != np.arange(n)[:, None])
    weights /= np.sqrt(weights.sum(axis=1))[ids]
    weights[cosines < cosines.min(axis=1)[ids] - 5e-6] *= 0.05
    weights /= weights.sum(axis=1, keepdims=True)
    return sparse.csr_array((weights.ravel(), ids.ravel(), k * np.arange(n + 1)), shape=(n, n))


def solve(
    graph: sparse.csr_array, subjects: Matrix, loose: float, rng: np.random.Generator
) -> Matrix:
    (n, n_bits), start = subjects.shape, subjects
    rotation = linalg.polar(start.T @ rng.standard_normal(start.shape, np.float32))[0]
    for _ in range(20):
        rotation = linalg.polar(start.T @ np.sign(start @ rotation))[0]
    start = start @ rotation
    weight, beta, radius = 0.01 * N_NEIGHBORS * n_bits, 5.0, n_bits**0.5
    position, velocity, scale = radius * start, np.zeros_like(start), np.zeros_like(start[:, :1])
    for step in range(N_STEPS):
        relaxed = np.tanh((1 + 2 * step / N_STEPS) * position)
        lengths = np.linalg.norm(relaxed, axis=1, keepdims=True)
        own, negatives = relaxed / lengths, rng.integers(n, size=256)
        nearness = np.exp(own @ (beta * own[negatives]).T)
        nearness[negatives, np.arange(256)] = 0
        fine = nearness @ own[negatives] / nearness.sum(axis=1, keepdims=True) - graph @ own
        coarse = own @ (6 / n * (own.T @ own)) - subjects @ (6 / n * (subjects.T @ own))
        slope = (weight * ((1 - 0.9 * loose) * fine + coarse) - start) / (1 + weight)
        slope -= own * np.einsum("ij,ij->i", slope, own)[:, None]
        gradient = slope * (1 - relaxed**2) / lengths
        velocity += 0.2 * (gradient - velocity)
        scale += 0.05 * (np.mean(gradient**2, axis=1, keepdims=True) - scale)
        move = velocity / np.sqrt(scale / (1 - 0.95 ** (step + 1)) + 1e-12)
        position = radius * unit(position - 0.2 * move)
    return np.sign(position)


def network_hash(x: Matrix, bits: Matrix, decay: float, rng: np.random.Generator) -> Hash:
    mean, gain = x.mean(axis=0), x.var(axis=0).mean() ** -0.5
    x, n_batches = gain * (x - mean), len(x) // 256
    n_epochs, (d, hidden, n_bits) = (
        max(3, round(1500 / n_batches)),
        (x.shape[1], 768, bits.shape[1]),
    )
    shapes = [(d, d, hidden), (d, 1, hidden), (hidden, hidden, n_bits), (hidden, 1, n_bits)]
    weights = [(2 * rng.random((i, o), np.float32) - 1) / fan**0.5 for fan, i, o in shapes]
    first, first_bias, last, last_bias = weights
    moments = [(np.zeros_like(w), np.zeros_like(w)) for w in weights]
    order = np.concatenate([rng.permutation(len(x))[: 256 * n_batches] for _ in range(n_epochs)])
    for done, rows in enumerate(order.reshape(-1, 256), 1):
        batch = x[rows]
        units = np.maximum(batch @ first + first_bias, 0)
        error = units @ last + last_bias - bits[rows]
        back = (error @ last.T) * (units > 0)
        slopes = batch.T @ back, back.sum(0)[None], units.T @ error, error.sum(0)[None]
        rate = 0.0025 * (1 + float(np.cos(np.pi * done / (n_epochs * n_batches))))
        for w, slope, (velocity, scale) in zip(weights, slopes, moments, strict=True):
            velocity *= 0.9
            velocity += slope
            scale *= 0.99
            scale += np.square(slope, out=slope)
            np.divide(velocity, np.sqrt(scale + 1e-16, out=slope), out=slope)
            slope *= rate * (1 - 0.99**done) ** 0.5 / (1 - 0.9**done)
            w *= 1 - rate * decay
            w -= slope
    return lambda rows: np.maximum(gain * (rows - mean) @ first + first_bias, 0) @ last + last_bias


def fit(image: Matrix, text: Matrix, seed: int = 0) -> Hash:
    """Learn both hash functions of 64 bits, and return the one that packs pictures into codes."""
    rng, image, text = (
        np.random.default_rng(seed),
        image.astype(np.float32),
        text.astype(np.float32),
    )
    scale = scaler(image, words=False)
    image, text = scale(image), scaler(text, words=True)(text)
    pictures = unit(components(image, 256))
    words, visible, worth = weigh(pictures, components(text, 512))
    graph = neighbor_weights(unit(centred(np.hstack([pictures, (2.5 * worth) ** 0.5 * words]))))

    variances = words.var(axis=0)
    say = 2.5 * worth * (1 + worth * float(variances.sum() ** 2 / np.sum(variances**2) - 1))
    looks, reads = (graph @ (graph @ view[:, :128]) for view in (pictures, words))
    cohesion = reads.var(axis=0).sum() / variances[:128].sum()
    ramps = (1, 0, 0), (4, 1.5, 0.5), (0, 0.7, 0.7)
    loose, seen, own = (float(np.interp(cohesion, (0.45, 0.58, 0.75), ramp)) for ramp in ramps)
    looks = unit(centred(looks + 1.5 * pictures[:, :128]))
    reads = say**0.5 * unit(centred(reads + seen * visible + own * words[:, :128]))
    subjects, loose = components(np.hstack([looks, reads]), 64), loose * say / (1 + say)
    bits = solve(
        graph, unit(centred(subjects * subjects.var(axis=0) ** (0.17 * loose))), loose, rng
    )

    linalg.solve(text.T @ text + np.eye(text.shape[1], dtype=np.float32), text.T @ bits)
    rows = sample(len(bits), 8192)
    targets = centred(bits[rows])
    noise = np.mean((targets - leave_one_out(pictures[rows], targets, 1.0)) ** 2)
    decay = min(float(noise / (targets.var() - noise)) ** 2 + 2.5 * loose, 3)
    project = network_hash(image, bits, decay, rng)

    def encode(pictures: Matrix) -> Matrix:
        real = [project(scale(pictures[rows].astype(np.float32))) for rows in blocks(len(pictures))]
        return np.packbits(np.vstack(real) > 0, axis=1, bitorder="little")

    return encode
