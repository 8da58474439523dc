"""One point of a sweep as a pure function: fit, encode, search and score."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from savh_jax.encoders.bits import pack_bits
from savh_jax.encoders.scaling import fit_scaler
from savh_jax.linalg.rows import map_row_blocks
from savh_jax.methods.method import Method
from savh_jax.methods.model import Model
from savh_jax.methods.params import Params
from savh_jax.retrieval.evaluation import has_collapsed
from savh_jax.retrieval.hamming import nearest
from savh_jax.retrieval.metrics import average_precision, code_statistics, relevance
from savh_jax.sweeps.arrays import SweepData

__all__ = ["figures_of", "report", "text_agreement"]

COLLAPSED = "the codes have collapsed, so the order of the database can decide the score"

_ENCODING_ROWS = 4096
_GATHERED_VALUES = 1 << 22


def report(method: Method, params: Params, data: SweepData) -> dict[str, dict[Any, Array]]:
    """One split's `scores`, `info`, `curves`, `errors` and `warnings`. A failure scores NaN."""
    model = method.fit(params, **data.train, ordinary=data.ordinary)
    codes = {pair: _encode(model, pair[1], rows) for pair, rows in data.searched.items()}
    asked, found = data.task.split("-to-")
    query, database = codes["query", asked], codes["database", found]

    scores = code_statistics(database, params.n_bits)
    collapsed = has_collapsed(**scores, n_items=len(database), n_bits=params.n_bits)
    if data.metric == "map":
        hits = relevance(data.relevance[0], data.relevance[1], nearest(query, database, data.k)[1])
        scores |= {"map": average_precision(hits).mean(), "precision": hits.mean()}
    elif data.metric == "agreement":
        scaler = fit_scaler(data.relevance[1], "auto", words=True)  # whatever is under test
        texts = scaler(data.relevance[0]), scaler(data.relevance[1])
        scores["agreement"] = text_agreement(*texts, nearest(query, database, data.k)[1])

    failed = jnp.any(jnp.array(list(model.errors.values())))
    history = jax.tree.leaves_with_path({"history": model.info.get("history")})
    curves = {jax.tree_util.keystr(path, simple=True, separator="."): x for path, x in history}
    return {
        "scores": {name: jnp.where(failed, jnp.nan, value) for name, value in scores.items()},
        "info": {name: v for name, v in model.info.items() if getattr(v, "shape", None) == ()},
        "curves": {name: steps for name, steps in curves.items() if jnp.ndim(steps) == 1},
        "errors": model.errors,
        "warnings": model.warnings | {COLLAPSED: collapsed & ~failed},
    } | ({"codes": codes} if data.returns_codes else {})


def text_agreement(
    query: Float[Array, "q e"], database: Float[Array, "n e"], ids: Int[Array, "q k"]
) -> Float[Array, ""]:
    """The mean cosine between a query's unit-length text and that of its results. Chance is 0.

    A result weighs `1 / rank`. With equal weights it favours coarser codes than mAP does.
    """
    weights = 1 / jnp.arange(1, ids.shape[1] + 1, dtype=query.dtype)
    weights = (weights / weights.sum())[None, :, None]

    def one_block(block: tuple[Array, Array]) -> Array:
        return jnp.sum(block[0] * (weights * database[block[1]]).sum(axis=1), axis=1)

    block_size = max(1, _GATHERED_VALUES // (ids.shape[1] * query.shape[1]))
    return map_row_blocks(one_block, (query, ids), block_size).mean()


def _encode(model: Model, modality: str, features: Array) -> Array:
    """The features are scaled apart from the blocks, so that every point shares that work."""
    if modality not in model.encoders:
        raise ValueError(f"the task encodes text, which the method {model.method!r} cannot")
    encoder, scaled = model.encoders[modality], model.scalers[modality](features)
    with jax.default_matmul_precision("highest"):
        return map_row_blocks(lambda rows: pack_bits(encoder(rows)), scaled, _ENCODING_ROWS)


def figures_of(reports: dict[str, Any]) -> list[Any]:
    """The parts of a report that a weight must reach, to be worth sweeping."""
    return [part for kind, part in reports.items() if kind not in ("errors", "warnings")]
