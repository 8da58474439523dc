"""Short binary codes for picture search, learned with help from the pictures' text.

Each public name is imported when it is first used, so that importing the package costs nothing.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_MODULES = {
    "compilation": ("COMPILER_OPTIONS", "enable_compilation_cache"),
    "data.dataset": ("Dataset", "Split"),
    "data.loading": ("load_dataset", "load_labels", "load_matrix", "save_dataset"),
    "data.splits": ("make_folds", "make_split"),
    "pictures.features.datasets": ("extract_features",),
    "pictures.building": ("index_pictures",),
    "pictures.picture_index": ("PictureIndex", "open_index"),
    "methods.encoding": ("encode", "project"),
    "methods.fitting": ("fit",),
    "methods.model": ("Model",),
    "methods.table": ("get_method",),
    "progress": ("show_progress",),
    "pictures.gallery": ("write_gallery",),
    "report.writing": ("write_report",),
    "retrieval.curves": ("precision_at_scopes", "precision_recall_by_radius"),
    "retrieval.evaluation": ("evaluate",),
    "retrieval.index": ("Index", "build_index"),
    "retrieval.rerank": ("search_reranked",),
    "retrieval.searching": ("search", "search_radius"),
    "studies.running": ("run_experiment",),
    "saving": ("load", "save"),
    "sweeps.arrays": ("sweep_data",),
    "sweeps.program": ("sweep_grid",),
    "sweeps.random_points": ("LogUniform", "Uniform", "random_search"),
    "sweeps.results": ("SweepResult", "load_result"),
    "sweeps.sweeping": ("cross_validate", "rerun", "sweep"),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
