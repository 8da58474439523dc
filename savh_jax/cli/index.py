"""`savh index`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from savh_jax.cli import options, pictures


def command(
    folder: pictures.Folder,
    out: Annotated[Path | None, Option("--out", "-o", help="A folder for a new index.")] = None,
    add_to: Annotated[Path | None, Option(help="An index to add to, with no refit.")] = None,
    captions: pictures.Captions = None,
    file_column: pictures.FileColumn = None,
    text_column: pictures.TextColumn = None,
    extractor: pictures.Extractor = None,
    weights: pictures.Weights = None,
    size: pictures.Size = None,
    visual_words: pictures.VisualWords = None,
    min_count: pictures.MinCount = None,
    max_words: pictures.MaxWords = None,
    topics: pictures.Topics = None,
    method: pictures.MethodName = None,
    bits: pictures.Bits = None,
    seed: pictures.Seed = None,
    train: pictures.Train = None,
    param: options.Parameters = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Index a folder of pictures, for 'savh search'. Repeat the command to resume.

    Example: savh index photos/ --captions photos/metadata.csv --out my-index
    """
    import savh_jax as savh

    text = pictures.given(captions=captions, file_column=file_column, text_column=text_column)
    settings = pictures.given(extractor=extractor, size=size, n_visual_words=visual_words)
    settings |= pictures.given(min_count=min_count, max_words=max_words, n_topics=topics)
    settings |= pictures.given(method=method, n_bits=bits, seed=seed, n_train=train)
    settings |= pictures.parameters(param)
    if out is not None and add_to is None:
        settings |= pictures.given(weights=weights)
        index = savh.index_pictures(folder, out, overwrite=overwrite, **text | settings)
        pictures.print_state(index, out, json)
    elif add_to is not None and out is None:
        if settings or overwrite:
            raise ValueError(
                f"--add-to keeps the index's settings, so {next(iter(settings), 'overwrite')} "
                "cannot be set; see 'savh refit', or make a new index"
            )
        index = savh.open_index(add_to, weights=weights)
        index.add(folder, **text)
        pictures.print_state(index, add_to, json)
    else:
        raise ValueError("give either --out, for a new index, or --add-to, for one that exists")
