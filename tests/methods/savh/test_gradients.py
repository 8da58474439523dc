"""Derivatives of SAVH's whole fit, against central differences."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import savh_jax as savh
from savh_jax.graphs.hypergraph import topic_hypergraph
from savh_jax.graphs.laplacian import make_laplacian
from savh_jax.graphs.neighbors import Graph, heat_kernel_graph
from savh_jax.methods.savh import alm
from savh_jax.methods.savh.problem import Problem, factorization, join_features
from savh_jax.methods.table import METHODS
from tests.derivatives import check_derivative
from tests.methods.small import quick_compilation as quick_compilation
from tests.samples import clustered

SAVH = savh.get_method("savh")
WEIGHTS = {"lam": 0.05, "alpha": 2.0, "eta": 1.5, "xi": 0.5}
N_TRAIN = 60


def loss(point, settings):
    """A smooth function of the projections of the rows that are not trained on."""
    weights = {name: x for name, x in point.items() if name not in ("image", "text", "side")}
    params = SAVH.params(**{"n_bits": 8, "n_iterations": 5, **dict(settings)}, **weights)
    train = jax.tree.map(lambda x: x[:N_TRAIN] if jnp.ndim(x) else x, point)
    side = {"other": train["side"]} if "side" in point else None
    model = SAVH.fit(params, train["image"], train.get("text"), side=side)
    real = savh.project(model, point["image"][N_TRAIN:])
    return jnp.sum(jnp.tanh(real) * np.random.default_rng(0).standard_normal(real.shape, "f"))


loss_and_gradient = jax.jit(jax.value_and_grad(loss), static_argnums=1)


def inputs(**changes):
    data = clustered(n=80)
    point = {"image": data.image, "text": data.text, **WEIGHTS} | changes
    return {name: np.asarray(x, float) for name, x in point.items() if x is not None}


def check_gradient(point, names=None, **settings):
    """Compare each part of the gradient with a difference that leaves zero entries at zero."""
    settings = tuple(settings.items())
    with jax.enable_x64():
        gradient = jax.device_get(loss_and_gradient(point, settings)[1])
        assert all(np.isfinite(part).all() for part in gradient.values())
        for name in names or point:
            x = point[name]
            if x.ndim:  # equal rows stay equal, or the choice of neighbours would change
                first = np.unique(x, axis=0, return_inverse=True)[1]
                direction, steps = x * np.random.default_rng(1).normal(size=x.shape)[first], (1, -1)
            else:
                direction, steps = 1.0, (1, -1) if x else (1, 0)
            up, down = (
                float(
                    loss_and_gradient(
                        point | {name: np.asarray(x + 1e-7 * h * direction)}, settings
                    )[0]
                )
                for h in steps
            )
            slope = (up - down) / (1e-7 * (steps[0] - steps[1]))
            assert abs(slope) > 1e-5, name
            assert np.sum(gradient[name] * direction) == pytest.approx(slope, rel=2e-3), name
    return gradient


def counts():
    """Histograms with many zeros, an unused bin, equal rows and an empty row."""
    x = np.random.default_rng(0).poisson(np.exp(clustered(n=80).image))
    x[:, 0], x[1], x[2] = 0, x[0], 0
    return x


def sparse_tags():
    """Unused words, and rows with no text."""
    text = clustered(n=80).text.copy()
    text[:, :3], text[::4] = 0, 0
    return text


@pytest.mark.parametrize(
    ("changes", "names"),
    [
        ({}, None),
        ({"image": counts(), "text": sparse_tags()}, None),
        ({"eta": 0}, None),
        ({"alpha": 0}, None),
        ({"xi": 0}, None),
        ({"lam": 0}, ["lam", "eta", "xi", "image", "text"]),
    ],
    ids=["dense", "histograms", "eta=0", "alpha=0", "xi=0", "lam=0"],
)
def test_every_weight_and_input(changes, names):
    check_gradient(inputs(**changes), names)


def test_an_empty_bin_of_a_histogram_is_held_fixed():
    gradient = check_gradient(inputs(image=counts()), ["image"])["image"]
    assert not gradient[counts() == 0].any()


def test_a_sparse_graph_with_side_information_and_the_solvers_own_weights():
    point = inputs(side=np.random.default_rng(0).random((80, 3)), mu=3.0, rho=1.1)
    check_gradient(point, laplacian="sparse", rotation="none", history=True, certify=True)


@pytest.mark.slow
def test_more_bits_than_the_rank_and_no_text():
    point = inputs(image=clustered(n=80).image[:, :5], text=None, alpha=None, eta=None)
    check_gradient(point, preprocess="none", rotation="itq")


@pytest.mark.slow
def test_the_spectral_solver_with_more_columns_than_rows():
    check_gradient(inputs(image=clustered(n=80, d=90).image), solver="spectral")


@pytest.mark.parametrize("name", ["wiki", pytest.param("corel5k_sift", marks=pytest.mark.slow)])
def test_real_histograms(data_dir, name):
    with np.load(data_dir / f"{name}.npz") as data:
        check_gradient(inputs(image=data["image"][:80], text=data["text"][:80]), n_bits=16)


def test_float32_is_close_under_vmap_with_no_batch_of_lapack_calls():
    points = [inputs(), inputs(image=counts(), text=sparse_tags()), inputs(eta=0)]
    batch = jax.tree.map(lambda *x: np.stack(x).astype("f"), *points)
    gradients = jax.vmap(jax.grad(functools.partial(loss, settings=(("laplacian", "sparse"),))))
    lowered = jax.jit(gradients).lower(batch)
    calls = [line for line in lowered.as_text().splitlines() if "@lapack" in line]
    assert calls
    assert not [line for line in calls if "tensor<3x" in line]
    found = jax.device_get(lowered.compile()(batch))
    for member, point in enumerate(points):
        with jax.enable_x64():
            exact = jax.device_get(loss_and_gradient(point, ())[1])
        for name, part in exact.items():
            assert np.linalg.norm(found[name][member] - part) < 0.01 * np.linalg.norm(part), name


def test_forward_mode_equals_reverse_mode():
    point = inputs()
    with jax.enable_x64():
        forward = jax.jit(jax.jacfwd(lambda weights: loss(point | weights, ())))(WEIGHTS)
        reverse = loss_and_gradient(point, ())[1]
    for name in WEIGHTS:
        assert float(forward[name]) == pytest.approx(float(reverse[name]), rel=1e-8)


def test_one_step_of_the_alm():
    def stepped(p):
        visual = make_laplacian(heat_kernel_graph(p["image"], 4), "sparse")
        features = join_features(p["image"], p["text"], p["eta"])
        topics = topic_hypergraph(p["text"], p["text"][:4])
        problem = Problem(features, visual, topics, p["lam"], p["alpha"])
        return alm.step(problem, alm.init(problem, factorization(features, 4)), history=True)

    check_derivative(stepped, inputs())


def test_memory_grows_with_the_root_of_the_steps_and_holds_no_square_of_the_rows():
    n_rows, n_bits, width = 4096, 8, 16

    def scratch_bytes(n_steps):
        def objective(graph, features):
            problem = Problem(features, make_laplacian(graph, "sparse"), None, 0.1, 0.0)
            start = alm.init(problem, features[:, :n_bits])
            return savh.iterate(start, lambda s: alm.step(problem, s), n_steps)[0].codes.sum()

        graph = Graph(np.ones((n_rows, 3), "f"), np.zeros((n_rows, 3), "i"))
        gradient = jax.jit(jax.grad(objective, (0, 1), allow_int=True))
        compiled = gradient.lower(graph, np.ones((n_rows, width), "f")).compile()
        return compiled.memory_analysis().temp_size_in_bytes

    state_bytes = 4 * n_rows * (width + 2 * n_bits)
    few, many = scratch_bytes(4), scratch_bytes(400)
    assert few < 4 * n_rows**2 / 2
    assert many - few < 50 * state_bytes


@pytest.mark.parametrize(
    "setting",
    [
        {"graph": "fused"},
        {"solver": "contrastive"},
        {"weighting": "learned"},
        {"hash_function": "kernel"},
        {"hash_function": "network"},
        {"encode_text": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("name", ["lam", "text"])
def test_other_settings_raise(setting, name):
    point = inputs()
    with pytest.raises(ValueError, match="'savh' with these settings has no gradient"):
        jax.grad(lambda x: loss(point | {name: x}, setting))(point[name])


@pytest.mark.parametrize("name", sorted(set(METHODS) - {"savh"}))
def test_other_methods_raise(name):
    method, data = savh.get_method(name), clustered()
    with pytest.raises(ValueError, match=f"{name!r} has no gradient"):
        jax.jvp(lambda x: method.fit(method.params(), x, data.text), [data.image], [data.image])


def test_the_spectral_solver_raises_where_it_iterates():
    def total(lam):
        params = SAVH.params(n_bits=4, solver="spectral", lam=lam)
        return SAVH.fit(params, jnp.ones((2049, 6))).encoders["image"].weights.sum()

    with pytest.raises(ValueError, match="the iterative eigensolver has no gradient"):
        jax.eval_shape(jax.grad(total), 0.1)
