"""The stages that a sweep puts around a method's own: picking a split's rows, and scoring."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from savh_jax.encoders.bits import pack_bits
from savh_jax.encoders.scaling import Scaler, fit_scaler
from savh_jax.linalg.basics import map_row_blocks
from savh_jax.methods.method import Method
from savh_jax.methods.model import Encoder
from savh_jax.methods.params import Params
from savh_jax.methods.stages import Stage, link, stage
from savh_jax.retrieval.evaluation import has_collapsed
from savh_jax.retrieval.hamming import nearest
from savh_jax.retrieval.metrics import average_precision, code_statistics, relevance
from savh_jax.sweeps.arrays import Rows, SweepData

__all__ = ["sweep_stages", "text_agreement"]

COLLAPSED = "the codes have collapsed, so the order of the database can decide the score"

_ENCODING_ROWS = 4096
_GATHERED_VALUES = 1 << 22


def _training_rows(name: str) -> Stage:
    def pick(params: Params, data: SweepData, split: Array) -> Any:
        return jax.tree.map(
            lambda rows: rows.of(split), data.train[name], is_leaf=lambda x: isinstance(x, Rows)
        )

    return stage(name, uses=["split"])(pick)


_TRAINING_ROWS = [_training_rows(name) for name in ("raw_image", "raw_text", "labels", "raw_side")]


@stage(uses=["split"])
def probes(
    params: Params, data: SweepData, split: Array, image_scaler: Scaler, text_scaler: Scaler
) -> tuple[Array, Array]:
    """The scaled features of the queries and of the database."""
    query, database = ({"image": image_scaler, "text": text_scaler}[m] for m in data.modalities)
    return query(data.query.of(split)), database(data.database.of(split))


@stage(uses=["split"])
def truths(params: Params, data: SweepData, split: Array) -> tuple[Array, Array]:
    """What the results are judged by. It never depends on the parameters under test."""
    query, database = data.query_truth.of(split), data.database_truth.of(split)
    if data.metric == "map":
        return query, database
    scaler = fit_scaler(database, "auto", words=True)
    return scaler(query), scaler(database)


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


def _encode(encoder: Encoder, features: Array) -> Array:
    return map_row_blocks(lambda rows: pack_bits(encoder(rows)), features, _ENCODING_ROWS)


@stage()
def report(
    params: Params,
    data: SweepData,
    outcome: dict[str, Any],
    probes: tuple[Array, Array],
    truths: tuple[Array, Array],
) -> dict[str, dict[str, Array]]:
    """One point's `scores`, scalar `info`, `errors` and `warnings`. A failed point scores NaN."""
    query, database = (
        _encode(outcome["encoders"][modality], features)
        for modality, features in zip(data.modalities, probes, strict=True)
    )
    _, ids = nearest(query, database, data.k)
    if data.metric == "map":
        hits = relevance(*truths, ids)
        scores = {"map": average_precision(hits).mean(), "precision": hits.mean()}
    else:
        scores = {"agreement": text_agreement(*truths, ids)}
    statistics = code_statistics(database, params.n_bits)
    collapsed = has_collapsed(**statistics, n_items=len(database), n_bits=params.n_bits)
    scores |= statistics
    failed = jnp.any(jnp.array(list(outcome["errors"].values())))
    return {
        "scores": {name: jnp.where(failed, jnp.nan, value) for name, value in scores.items()},
        "info": {name: v for name, v in outcome["info"].items() if getattr(v, "shape", None) == ()},
        "errors": outcome["errors"],
        "warnings": outcome["warnings"] | {COLLAPSED: collapsed & ~failed},
    }


def sweep_stages(method: Method, params: Params) -> tuple[Stage, ...]:
    """Every stage from a `SweepData` and a split's number to `report`, linked."""
    return link([*_TRAINING_ROWS, truths, *method.pipeline(params), probes, report])
