"""The deep methods' targets and losses in float64 NumPy. `p` holds a method's parameters."""

import numpy as np
from scipy.special import logsumexp


def unit(x):
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)


def cos(a, b=None):
    return unit(a) @ unit(a if b is None else b).T


def mse(a, b):
    return np.mean((a - b) ** 2)


def sign(x):
    return np.where(x > 0, 1.0, -1.0)


def centre(p, s):
    return s - s[~np.eye(len(s), dtype=bool)].mean() if p.center_target else s


def mlp(layers, x):
    """The last hidden layer and the output, from `(weights, bias)` pairs."""
    for weights, bias in layers[:-1]:
        x = np.maximum(x @ weights + bias, 0)
    return x, x @ layers[-1][0] + layers[-1][1]


def three_way(hi, ht, s, kappa):
    return mse(cos(hi, ht), s) + kappa * (mse(cos(hi), s) + mse(cos(ht), s))


def shares(similarity, count):
    p = np.maximum(similarity, 0) * (1 - np.eye(len(similarity)))
    for row in p:
        row[np.argsort(-row)[count:]] = 0
    return p / p.sum(1, keepdims=True)


def sgeh(p, fi, ft, hi, ht, edges, z):
    v = sorted({end for edge in edges for end in edge})
    joint = p.beta * cos(fi) + (1 - p.beta) * cos(ft)
    if p.coherence:
        count = round(p.neighborhood * len(fi))
        near = shares(joint, count)
        joint = (1 - p.eta) * joint + p.eta * 2 * count * near @ near.T
    a = -np.ones_like(z)
    if p.adjacency == "repaired":
        a[z + z.T > 0] = 1
    else:
        for edge in edges:
            a[edge] = 1 - 2 * z[edge]
    np.fill_diagonal(a, 1)
    s = p.mu * (p.gamma * a + (1 - p.gamma) * (2 * joint - 1))
    return three_way(hi[v], ht[v], centre(p, s[np.ix_(v, v)]), p.kappa)


def djsrh(p, fi, ft, hi, ht):
    s = p.beta * (2 * cos(fi) - 1) + (1 - p.beta) * (2 * cos(ft) - 1)
    s = p.mu * ((1 - p.eta) * s + p.eta * s @ s.T / len(s))
    return three_way(hi, ht, centre(p, s), p.kappa)


def jdsh(p, fi, ft, hi, ht, mode, left, right, lowest, highest):
    ci, ct = 2 * cos(fi) - 1, 2 * cos(ft) - 1
    x = cos(ci, ct)
    s = p.image_weight * ci + p.text_weight * ct + p.fusion_weight * (x + x.T) / 2
    low, high = s < mode - 2 * left, s > mode + 4 * right
    assert low.any()
    assert high.any()
    s[low] *= 1 + p.low_stress * np.exp(lowest - s[low])
    s[high] *= 1 + p.high_stress * np.exp(s[high] - highest)
    s = centre(p, 1.4 * s)
    return three_way(hi, ht, s, 0.1) + mse(cos(ht, hi), s) - np.diag(cos(hi, ht)).mean()


def dsah(p, fi, ft, hi, ht):
    ci, ct, g = p.mu * (2 * cos(fi) - 1), p.mu * (2 * cos(ft) - 1), cos(hi, ht)
    joint = three_way(hi, ht, centre(p, p.beta * ci + (1 - p.beta) * ct), 1)
    within = mse(cos(hi), centre(p, ci)) + mse(cos(ht), centre(p, ct))
    return joint + 0.1 * within + mse(np.diag(g), p.mu) + 2 * mse(g, g.T)


def dgcpn_target(p, fi, ft, rows):
    joint, k = p.beta * cos(fi) + (1 - p.beta) * cos(ft), round(p.neighborhood * len(fi))
    near = shares(joint, k - 1)
    s = 2 * ((1 - p.gamma) * joint + p.gamma * p.coherence_scale * k * near @ near.T) - 1
    return centre(p, s[np.ix_(rows, rows)])


def dgcpn(p, hi, ht, s):
    ii, it, tt, off = cos(hi), cos(hi, ht), cos(ht), 1 - np.eye(len(s))
    fit = sum(mse(off * g, off * s) for g in (ii, it, tt))
    agreement = mse(it, ii) + mse(it, tt) + mse(ii, tt) + mse(it, it.T)
    return p.pairing * mse(np.diag(it), 1.5) + p.lam1 * fit + p.lam2 * agreement


def ucch(p, hi, ht, own, negatives):
    """The loss and the batch's new memory. In the first epoch `own` and `negatives` are None."""
    hi, ht, scale = unit(hi), unit(ht), p.temperature * hi.shape[1] ** 0.5
    contrast = ranking = 0
    for h in (hi, ht):
        if own is None:
            logits = h @ sign(hi + ht).T / scale
            contrast += np.mean(logsumexp(logits, 1) - np.diag(logits))
        else:
            logits = np.c_[(h * sign(own)).sum(1), h @ sign(negatives).T] / scale
            contrast += np.mean(logsumexp(logits, 1) - logits[:, 0])
    for m in (hi @ ht.T, ht @ hi.T):
        discounted = m - p.shift * (m < np.diag(m)[:, None] - 0.2)
        ranking += np.mean(0.2 + logsumexp(discounted, 1) - np.diag(m))
    memory = unit(hi + ht) if own is None else unit(0.4 * own + 0.6 * unit(hi + ht))
    return p.beta * contrast + (1 - p.beta) * ranking, memory


def udcmh_codes(p, b, features, hidden, outputs):
    """One round: each modality's U, then three sweeps over the bits."""
    b, (m, n_bits), k = b.copy(), b.shape, p.n_neighbors
    terms = []
    for f, y, h in zip(features, hidden, outputs, strict=True):
        w = np.zeros((m, m))
        for i, order in enumerate(np.argsort(-cos(f), axis=1)):
            w[i, order[1 : k + 1]], w[i, order[-k:]] = 1 / k, -1 / k
        y = unit(y - y.mean(0)) * n_bits**0.5
        terms.append((y, np.linalg.solve(b.T @ b + p.rho * np.eye(n_bits), b.T @ y), w, h))
    for j in list(range(n_bits)) * 3:
        rest = np.arange(n_bits) != j
        b[:, j] = sign(
            sum(
                (y - b[:, rest] @ u[rest]) @ u[j]
                + p.beta * (w + w.T) / 2 @ b[:, j]
                + p.mu * h[:, j]
                for y, u, w, h in terms
            )
        )
    return b


def dbrc(p, net, fi, ft, cases):
    """The loss without dropout, and `u`."""

    def norm(layer, x):
        y = x @ layer.linear.kernel[...]
        return (y - y.mean(0)) / np.sqrt(y.var(0) + 1e-5) * layer.scale[...] + layer.shift[...]

    def relu(layer, x):
        return np.maximum(norm(layer, x), 0)

    inputs = fi * (cases != 0)[:, None], ft * (cases != 1)[:, None]
    branches = [relu(b[1], relu(b[0], x)) for b, x in zip(net.branches, inputs, strict=True)]
    u, a = norm(net.hashing, relu(net.joint, np.hstack(branches))), net.scales[...]
    loss = p.lam * np.sum(np.maximum(a, 1e-3) ** -2)
    for opener, last, f in zip(net.openers, net.decoders, (fi, ft), strict=True):
        codes = np.tanh(np.maximum(a, 1e-3) * u)
        loss += mse(relu(opener, codes) @ last.kernel[...] + last.bias[...], f)
    return loss, u
