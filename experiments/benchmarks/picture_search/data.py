"""The collections, with their features extracted once."""

import functools
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import savh_jax as savh
from savh_jax.data.pictures import read_collection
from savh_jax.pictures.features.extraction import extract
from savh_jax.pictures.features.extractors import make_extractor
from savh_jax.pictures.features.settings import FeatureSettings


class Rows(NamedTuple):
    """A table with `id` and `text`, its features, and where its pictures are."""

    table: pd.DataFrame
    features: np.ndarray
    folder: Path | None = None

    def part(self, rows: slice) -> "Rows":
        return Rows(self.table.iloc[rows].reset_index(drop=True), self.features[rows], self.folder)


class Sets:
    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data, work

    @functools.cached_property
    def products(self) -> Rows:
        """All 40,246, with features from 84 by 112 pixels."""
        table = pd.read_csv(self._unzipped("shop") / "fashion_dino_rows.csv", dtype=str)
        names = {"productDisplayName": "text", "articleType": "type", "baseColour": "colour"}
        table = table.fillna("").rename(columns=names)
        table["brand"] = table["text"].str.lower().str.partition(" ")[0]
        return Rows(table, np.load(self.data / "fashion_dino.npz")["image"].astype(np.float32))

    @functools.cached_property
    def shop(self) -> Rows:
        """The first 2,300 products, with the default features."""
        table, folder = self.products.table[:2300], self._unzipped("shop") / "shop"
        return Rows(
            table, self.features("shop", [folder / f"{i}.jpg" for i in table["id"]]), folder
        )

    @functools.cached_property
    def flickr(self) -> Rows:
        photos = read_collection(self._unzipped("flickr1k") / "flickr1k")
        table = pd.DataFrame({"id": photos.names, "text": photos.texts})
        return Rows(table, self.features("flickr", photos.paths), photos.folder)

    def features(self, name: str, paths: Sequence[Path]) -> np.ndarray:
        if not (file := self.work / f"{name}.npy").exists():
            np.save(file, extract(make_extractor(FeatureSettings(), paths), paths).features)
        return np.load(file)

    def index(self, rows: Rows, **options: Any) -> savh.PictureIndex:
        """A new index with the default settings, in the place of the last one."""
        table = {"table": rows.table, "text_column": "text", "folder": rows.folder}
        out = self.work / "index"
        return savh.index_features(rows.features, out, overwrite=True, **table | options)

    def _unzipped(self, name: str) -> Path:
        if not (folder := self.work / name).exists():
            zipfile.ZipFile(self.data / f"{name}_pictures.zip").extractall(folder)
        return folder
