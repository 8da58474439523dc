"""A first look at the whole product, on the built-in emoji set."""

from typing import Any

import savh_jax as savh
from savh_jax.methods.table import DEFAULT_METHOD
from savh_jax.retrieval.metrics import average_precision
from savh_jax.runs.references import exact_search_hits
from savh_jax.runs.trials import describe_split, fit_rows

__all__ = ["run_demo"]

_N_BITS, _K = 64, 100
_N_SHOWN, _N_NEIGHBORS = 8, 10


def run_demo() -> dict[str, Any]:
    """Sweep with text on and off, then fit and search. The queries shown are the first ones."""
    data = savh.load_dataset("emoji")
    split = savh.make_split(data, n_queries=500, protocol="collection")

    result = savh.sweep(data, split, {"use_text": [True, False]}, n_bits=_N_BITS, k=_K)
    with_text, without_text = result.scores["map"].tolist()
    exact = float(average_precision(exact_search_hits(data, split, _K)).mean())
    scores = [
        (f"{DEFAULT_METHOD}, text on", _N_BITS // 8, with_text),
        (f"{DEFAULT_METHOD}, text off", _N_BITS // 8, without_text),
        ("exact search on the float features", 4 * data.image.shape[1], exact),
    ]

    model = fit_rows(data, split.train, n_bits=_N_BITS)
    index = savh.build_index(savh.encode(model, data.image[split.database]))
    shown = split.query[:_N_SHOWN]
    distances, ids = savh.search(index, savh.encode(model, data.image[shown]), k=_N_NEIGHBORS)
    return {
        "about": f"{len(data):,} emoji: DINOv2 features of the pictures, and their keywords.",
        "protocol": f"Picture to picture, protocol collection: {describe_split(split)}",
        "scores": [{"search": s, "bytes a picture": b, f"mAP@{_K}": m} for s, b, m in scores],
        "searches": [
            {
                "query": f"{data.ids[row]} {data.captions[row].rsplit(':', 1)[0]}",
                "bits apart": f"{apart[0]} to {apart[-1]}",
                "nearest": " ".join(data.ids[split.database[found]]),
            }
            for row, apart, found in zip(shown, distances, ids, strict=True)
        ],
    }
