"""`savh features`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from savh_jax.cli import options, pictures
from savh_jax.cli.output import print_json


def command(
    folder: pictures.Folder,
    out: Annotated[Path, Option("--out", "-o", help="The .npz file to write.")],
    captions: pictures.Captions = None,
    file_column: pictures.FileColumn = None,
    text_column: pictures.TextColumn = None,
    label_column: Annotated[str | None, Option(help="Its column of classes, for scoring.")] = None,
    extractor: pictures.Extractor = None,
    weights: pictures.Weights = None,
    size: pictures.Size = None,
    visual_words: pictures.VisualWords = None,
    min_count: pictures.MinCount = None,
    max_words: pictures.MaxWords = None,
    topics: pictures.Topics = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Turn pictures and their text into a data set. Repeat the command to resume."""
    import savh_jax as savh

    data = savh.extract_features(
        folder,
        out,
        captions=captions,
        file_column=file_column,
        text_column=text_column,
        label_column=label_column,
        seed=seed,
        overwrite=overwrite,
        **pictures.given(extractor=extractor, weights=weights, size=size),
        **pictures.given(n_visual_words=visual_words),
        **pictures.given(min_count=min_count, max_words=max_words, n_topics=topics),
    )
    if json:
        shapes = {name: getattr(data, name) for name in ("image", "text", "labels")}
        print_json({"saved": str(out)} | {n: getattr(x, "shape", None) for n, x in shapes.items()})
    else:
        print(f"Saved {data} to {out}")
