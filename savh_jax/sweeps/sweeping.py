"""`sweep`, `cross_validate` and `rerun`: the checks before a grid is run, and its record."""

import contextlib
import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from savh_jax.checks import check_count
from savh_jax.data.dataset import Dataset, Split
from savh_jax.data.splits import make_folds
from savh_jax.linalg.basics import float_dtype
from savh_jax.methods.params import make_params, plain_values
from savh_jax.methods.table import DEFAULT_METHOD, get_method
from savh_jax.provenance import data_checksum, environment
from savh_jax.retrieval.evaluation import chance_level
from savh_jax.storage.checksums import checksum
from savh_jax.storage.journal import Journal, open_journal
from savh_jax.sweeps.grid import check_grid, names_of
from savh_jax.sweeps.results import SweepResult
from savh_jax.sweeps.study import Study

__all__ = ["cross_validate", "rerun", "sweep"]


def sweep(
    data: Dataset,
    split: Split | Sequence[Split],
    grid: Mapping[Any, Any],
    method: str = DEFAULT_METHOD,
    n_bits: int = 64,
    seed: int = 0,
    k: int = 100,
    task: str = "image-to-image",
    checkpoint_dir: str | os.PathLike[str] | None = None,
    *,
    metric: str = "map",
    validate: str | None = None,
    n_folds: int = 5,
    chunk_size: int | None = None,
    devices: Sequence[Any] | None = None,
    **fixed_params: Any,
) -> SweepResult:
    """Fit, encode, search and score every point of a grid.

    Real-valued weights, `use_text`, `seed` and the splits run as one compiled program. A parameter
    that sets a shape gets a program for each of its values. A point that diverges scores NaN.

    >>> result = savh.sweep(data, split, {"eta": [0.5, 2], "use_text": [True, False]})
    >>> result.scores["map"].shape
    (2, 2)

    Args:
        data: the collection.
        split: one split, or a list of them, which adds a first axis named `split`.
        grid: the values of each swept parameter. See also `random_search`.
        method: a name that `savh methods` lists.
        n_bits: the length of a code, unless the grid sets it.
        seed: the seed, unless the grid sets it. It also draws the folds.
        k: how many results of each query are scored.
        task: `"image-to-image"`, `"image-to-text"`, `"text-to-image"` or `"text-to-text"`.
        checkpoint_dir: a folder for finished points and running solvers. The same call resumes
            from it, and a call with more values computes only the new points.
        metric: `"map"`, or `"agreement"`, which needs no labels.
        validate: a metric by which to cross-validate each point on the training rows as well. It
            gives `scores["validation"]` and `best()`.
        n_folds: the number of folds for that.
        chunk_size: the most solves that a device runs at once; by default, what its memory allows.
        devices: those to spread the grid over; by default all, on every host.
        **fixed_params: the method's other parameters.
    """
    splits = [split] if isinstance(split, Split) else _check_splits(split)
    if not isinstance(data, Dataset):
        raise ValueError(f"data must be a savh.Dataset, but it is {type(data).__name__}")
    chosen, k = get_method(method), check_count(k, "k")
    n_runs = len(splits) * (1 if validate is None else 1 + check_count(n_folds, "n_folds", 2))
    axes = check_grid(grid, chosen.params, n_runs)
    swept = sorted(name for key in axes for name in names_of(key))
    if both := [name for name in swept if name in fixed_params]:
        raise ValueError(f"{both[0]} is both fixed and in the grid")
    params = make_params(chosen.params, {"n_bits": n_bits, "seed": seed, **fixed_params})
    chunk_size = None if chunk_size is None else check_count(chunk_size, "chunk_size")
    devices = jax.devices() if devices is None else list(devices)

    studies = [Study("sweep", data, splits, axes, chosen, params, lambda _: k, task, metric)]
    if validate is not None:
        folds = [fold for one in splits for fold in make_folds(one.train, n_folds, seed)]
        changes: dict[str, Any] = {"name": f"validation by {validate}", "metric": validate}
        studies.append(
            dataclasses.replace(studies[0], splits=folds, k=lambda f: _fold_k(k, f), **changes)
        )
    for study in studies:
        study.check()

    settings = {name: value for name, value in plain_values(params).items() if name not in swept}
    record = {"method": method, "k": k, "task": task, "metric": metric}
    record |= {"data": data_checksum(data), "dtype": float_dtype().name}
    with contextlib.ExitStack() as stack:
        journal = Journal()
        if checkpoint_dir is not None:
            identity = record | settings | {"the swept parameters": swept}
            identity["split"] = checksum(vars(split)) if isinstance(split, Split) else "an axis"
            journal = stack.enter_context(open_journal(checkpoint_dir, identity))
        (reports, n_computed), *validation = (s.run(journal, devices, chunk_size) for s in studies)

    if metric == "map":
        _add_chance(reports["scores"], data, splits, k)
    for folds_reports, _ in validation:
        by_fold = folds_reports["scores"][str(validate)]
        reports["scores"]["validation"] = by_fold.reshape(-1, n_folds, *by_fold.shape[1:]).mean(1)
    if isinstance(split, Split):
        reports = jax.tree.map(lambda figures: figures[0, ...], reports)
    else:
        axes = {"split": list(range(len(splits))), **axes}
    record |= {"settings": settings, "seed": seed, "validate": validate, "n_folds": n_folds}
    record |= {"n_computed": n_computed, **environment(devices)}
    return SweepResult.from_reports(axes, reports, splits, record)


def _add_chance(scores: dict[str, Any], data: Dataset, splits: Sequence[Split], k: int) -> None:
    """Put beside each mAP that of a random ranking on its split."""
    levels = [chance_level(data.labels[s.query], data.labels[s.database], k) for s in splits]
    scores["chance"] = np.repeat(levels, scores["map"][0].size).reshape(scores["map"].shape)


def _check_splits(splits: Any) -> list[Split]:
    if not (isinstance(splits, Sequence) and splits and all(isinstance(s, Split) for s in splits)):
        raise ValueError("split must be a savh.Split or a list of them; see savh.make_split")
    return list(splits)


def _fold_k(k: int, fold: Split) -> int:
    """A cut-off near the size of a fold's small database would score every setting alike."""
    return max(1, min(k, len(fold.database) // 10))


def cross_validate(
    data: Dataset,
    grid: Mapping[Any, Any],
    *,
    rows: Any = None,
    metric: str | None = None,
    n_folds: int = 5,
    k: int = 100,
    seed: int = 0,
    **options: Any,
) -> SweepResult:
    """Score a grid by cross-validation, with no queries set aside. `best()` then gives the choice.

    >>> chosen = savh.cross_validate(savh.Dataset(image, text), {"xi": [0.1, 1, 10]}).best()
    >>> model = savh.fit(image, text, **chosen)

    Args:
        data: the collection.
        grid: as for `sweep`.
        rows: the training rows, such as `split.train`; by default all.
        metric: by default `"map"` if the data has labels, and `"agreement"` if not.
        n_folds: how many folds. They are the result's `split` axis.
        k: the cut-off. It is lowered to a tenth of a fold's database if that is less.
        seed: draws the folds, and seeds the fits.
        **options: as for `sweep`.
    """
    metric = metric or ("agreement" if data.labels is None else "map")
    folds = make_folds(np.arange(len(data)) if rows is None else np.asarray(rows), n_folds, seed)
    k = _fold_k(check_count(k, "k"), folds[0])
    result = sweep(data, folds, grid, seed=seed, k=k, metric=metric, **options)
    return dataclasses.replace(
        result,
        scores=result.scores | {"validation": result.scores[metric]},
        record=result.record | {"splits_are_folds": True},
    )


def rerun(result: SweepResult, data: Dataset, **options: Any) -> SweepResult:
    """Run a sweep again from its own record, such as `load_result("result.json")`.

    Args:
        result: the earlier result.
        data: its data, which must have the recorded checksum.
        **options: `checkpoint_dir`, `chunk_size` or `devices`.
    """
    record = result.record
    if (found := data_checksum(data)) != record["data"]:
        raise ValueError(f"the result came from the data {record['data']}, but this is {found}")
    options |= {name: record[name] for name in ("method", "k", "task", "metric", "seed")}
    options |= {"validate": record["validate"], "n_folds": record["n_folds"], **record["settings"]}
    grid = {key: values for key, values in result.axes.items() if key != "split"}
    with jax.enable_x64(record["dtype"] == "float64"):
        return sweep(
            data, result.splits if "split" in result.axes else result.splits[0], grid, **options
        )
