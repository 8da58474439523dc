import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import savh_jax as savh
from savh_jax.graphs.hypergraph import topic_hypergraph
from savh_jax.graphs.laplacian import make_laplacian
from savh_jax.graphs.neighbors import heat_kernel_graph
from savh_jax.methods.savh import alm, spectral
from savh_jax.methods.savh.problem import Problem, factorization, join_features
from tests.oracles import savh as oracle

N_BITS, K, STEPS = 8, 5, 20
SAFE = {"eta": 1.5, "lam": 0.05, "alpha": 1.0, "mu": 2.0, "rho": 1.05}
WIKI = {"eta": 10.0, "lam": 1.0, "alpha": 1000.0, "mu": 0.01, "rho": 5.0}
MIR_FLICKR = {"eta": 5.0, "lam": 1.0, "alpha": 0.01, "mu": 0.001, "rho": 2.0}
NUS_WIDE = {"eta": 100.0, "lam": 1e-4, "alpha": 1.0, "mu": 1e-4, "rho": 2.0}


def features(counts=False):
    rng = np.random.default_rng(0)
    rates = rng.gamma(2, size=(6, 30))[rng.integers(6, size=90)]
    image = rng.poisson(300 * rates) if counts else (rates + rng.standard_normal((90, 30))) / 8
    return image.astype(float), rng.dirichlet(np.full(10, 0.3), 90)


@functools.partial(jax.jit, static_argnames="storage")
def build(image, text, topics, settings, storage="sparse"):
    return Problem(
        join_features(image, text, settings["eta"]),
        make_laplacian(heat_kernel_graph(image, K), storage),
        topic_hypergraph(text, topics),
        settings["lam"],
        settings["alpha"],
    )


@functools.partial(jax.jit, static_argnames="steps")
def iterate(problem, start, mu, rho, steps=STEPS):
    def step(state, _):
        state, info = alm.step(problem, state, rho, history=True)
        return state, (state.codes, info)

    return lax.scan(step, alm.init(problem, start, mu), length=steps)[1]


# The bounds on rounding are for the code that users run, and not for conftest's quicker compiler.
_USUAL = {"xla_cpu_use_fusion_emitters": True} if jax.__version__.startswith("0.10.") else {}
usual_build = jax.jit(build, static_argnums=4, compiler_options=_USUAL)
usual_iterate = jax.jit(iterate, compiler_options=_USUAL)


def both_ways(image, text, settings, dtype, n_bits=N_BITS, storage="sparse"):
    """Our iterates and history, and the oracle's, from one start and one set of topics."""
    x1, x2, topics = image.T, text.T, text[:n_bits]
    laplacian = oracle.visual_laplacian(x1, K)
    laplacian += settings["alpha"] * oracle.topic_laplacian(x2, topics.T)
    start = oracle.start(x1, x2, settings["eta"], n_bits)
    expected = []
    weights = {name: value for name, value in settings.items() if name != "alpha"}
    oracle.alm(x1, x2, laplacian, start, **weights, n_iterations=STEPS, history=expected)
    for step in expected:
        step["objective"] = oracle.objective(
            x1, x2, laplacian, step["y"], settings["eta"], settings["lam"]
        )
    with jax.enable_x64(dtype == np.float64):
        problem = usual_build(*(x.astype(dtype) for x in (image, text, topics)), settings, storage)
        codes, info = usual_iterate(problem, start.T.astype(dtype), settings["mu"], settings["rho"])
        assert codes.dtype == dtype
        ours = {"y": np.swapaxes(np.asarray(codes), 1, 2)} | jax.tree.map(
            np.asarray, info._asdict()
        )
    expected = {name: np.array([step[name] for step in expected]) for name in expected[0]}
    offset = np.sum(x1**2) + settings["eta"] * np.sum(x2**2)
    offset += settings["lam"] * settings["alpha"] * start.size
    for name in ("objective", "augmented_objective"):
        expected[name] -= offset
    return ours, expected


@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize("settings", [SAFE, WIKI, MIR_FLICKR, NUS_WIDE])
def test_float64_iterates_and_history_equal_the_papers(settings, counts):
    ours, expected = both_ways(*features(counts), settings, np.float64)
    np.testing.assert_allclose(ours["y"], expected["y"], atol=1e-7)
    for name in ("objective", "augmented_objective", "factor_residual", "split_residual"):
        np.testing.assert_allclose(ours[name], expected[name], rtol=1e-6, atol=1e-9)
    assert ours["orthogonality_residual"].max() < 1e-12


@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize("settings", [SAFE, NUS_WIDE])
def test_float32_iterates_are_close_to_the_papers(settings, counts):
    ours, expected = both_ways(*features(counts), settings, np.float32)
    np.testing.assert_allclose(ours["y"], expected["y"], atol=3e-3)
    for name in ("objective", "augmented_objective"):
        np.testing.assert_allclose(ours[name], expected[name], rtol=2e-4)


@pytest.mark.parametrize("settings", [SAFE, MIR_FLICKR])
def test_float32_follows_the_paper_on_raw_sift_counts(data_dir, settings):
    data = savh.load_dataset(data_dir / "corel5k_sift.npz")
    image, text = (x[:400].astype(float) for x in (data.image, data.text))
    # Whole numbers give exact ties for the last neighbour, which either side may break either way.
    nearest = np.sort(oracle.squared_distances(image.T, image.T))
    image, text = (x[nearest[:, K] < nearest[:, K + 1]] for x in (image, text))
    ours, expected = both_ways(image, text, settings, np.float32, n_bits=32)
    np.testing.assert_allclose(ours["y"], expected["y"], atol=1e-2)  # entries have variance 1


def test_eq_12_stays_accurate_when_mu_passes_the_range_of_float32():
    settings = SAFE | {"rho": 1e3}
    ours, expected = both_ways(*features(), settings, np.float32)
    # From the fifth step, μ times float64's own rounding spoils the oracle, and nothing moves.
    np.testing.assert_allclose(
        ours["augmented_objective"][3:], expected["augmented_objective"][3], rtol=1e-4
    )
    np.testing.assert_allclose(ours["y"][-1], expected["y"][-1], atol=1e-3)


def test_dense_and_sparse_laplacians_give_the_same_iterates():
    dense, _ = both_ways(*features(), SAFE, np.float32, storage="dense")
    sparse, _ = both_ways(*features(), SAFE, np.float32)
    np.testing.assert_allclose(dense["y"], sparse["y"], atol=1e-4)


def test_steps_compose_with_a_users_vmap():
    image, text = (x.astype(np.float32) for x in features())
    problem = build(image, text, text[:N_BITS], SAFE)
    start, mus = factorization(problem.features, N_BITS), jnp.array([2.0, 0.001, 50.0])
    batched = jax.vmap(lambda mu: iterate(problem, start, mu, 1.05)[0][0])(mus)
    for mu, codes in zip(mus, batched, strict=True):
        np.testing.assert_allclose(codes, iterate(problem, start, float(mu), 1.05)[0][0], atol=2e-3)


@pytest.mark.parametrize("dense_limit", [0, 1000])
@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize("lam", [0.0, 0.05, 1e4])
def test_the_spectral_solver_reaches_the_optimum(lam, counts, dense_limit):
    image, text = features(counts)
    laplacian = oracle.visual_laplacian(image.T, K) + oracle.topic_laplacian(text.T, text[:8].T)
    arguments = image.T, text.T, laplacian
    best = oracle.optimum(*arguments, 1.5, lam, N_BITS)

    problem = build(*(x.astype(np.float32) for x in (image, text, text[:8])), SAFE | {"lam": lam})
    start = np.sqrt(90) * np.eye(90, N_BITS, dtype=np.float32)
    codes, converged = jax.jit(spectral.solve, static_argnums=2)(problem, start, dense_limit)

    codes = np.asarray(codes, float)
    assert converged
    np.testing.assert_allclose(codes.T @ codes / 90, np.eye(N_BITS), atol=1e-5)
    found, wanted = (oracle.objective(*arguments, y, 1.5, lam) for y in (codes.T, best))
    assert found == pytest.approx(wanted, rel=1e-4)


def test_the_spectral_solver_holds_no_square_array_at_large_n():
    n = 6000
    image, text = (jax.ShapeDtypeStruct((n, d), np.float32) for d in (30, 10))
    problem = jax.eval_shape(lambda x, t: build(x, t, t[:8], SAFE), image, text)
    program = jax.jit(spectral.solve).lower(problem, jax.ShapeDtypeStruct((n, 8), np.float32))
    assert f"{n}x{n}" not in program.as_text()
