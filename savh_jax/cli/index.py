"""`savh index`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from savh_jax.cli import options, pictures


def command(
    folder: Annotated[
        Path | None, Argument(help="A folder of pictures. Its subfolders count too.")
    ] = None,
    out: Annotated[Path | None, Option("--out", "-o", help="A folder for a new index.")] = None,
    add_to: Annotated[Path | None, Option(help="An index to add to, with no refit.")] = None,
    captions: pictures.Captions = None,
    file_column: pictures.FileColumn = None,
    text_column: pictures.TextColumn = None,
    features: Annotated[
        Path | None, Option(help="A file of your own embeddings, a row a picture.")
    ] = None,
    table: Annotated[
        Path | None, Option(help="With --features: a table with the same rows.")
    ] = None,
    id_column: Annotated[str | None, Option(help="That table's column of ids.")] = None,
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
    """Index pictures, or their embeddings, for 'savh search'. Repeat the command to resume.

    Example: savh index photos/ --captions photos/metadata.csv --out my-index
    """
    import savh_jax as savh

    if (captions and table) or (file_column and id_column):
        raise ValueError("give only one of --captions and --table, and of their columns of names")
    rows, names = captions or table, file_column or id_column
    make: Callable[..., savh.PictureIndex]
    add: Callable[..., object]
    if features is not None:
        source, make, add = features, savh.index_features, savh.PictureIndex.add_features
        text = pictures.given(table=rows, id_column=names, text_column=text_column, folder=folder)
    elif folder is not None:
        if id_column is not None:
            raise ValueError("--id-column is for --features; name the files with --file-column")
        source, make, add = folder, savh.index_pictures, savh.PictureIndex.add
        text = pictures.given(captions=rows, file_column=names, text_column=text_column)
    else:
        raise ValueError("give a folder of pictures, or --features")
    settings = pictures.given(extractor=extractor, size=size, n_visual_words=visual_words)
    settings |= pictures.given(min_count=min_count, max_words=max_words, n_topics=topics)
    settings |= pictures.given(method=method, n_bits=bits, seed=seed, n_train=train)
    settings |= pictures.parameters(param)
    if out is not None and add_to is None:
        settings |= pictures.given(weights=weights)
        index = make(source, out, overwrite=overwrite, **text | settings)
        pictures.print_state(index, out, json)
    elif add_to is not None and out is None:
        if settings or overwrite:
            raise ValueError(
                f"--add-to keeps the index's settings, so {next(iter(settings), 'overwrite')} "
                "cannot be set; see 'savh refit', or make a new index"
            )
        index = savh.open_index(add_to, weights=weights)
        add(index, source, **text)
        pictures.print_state(index, add_to, json)
    else:
        raise ValueError("give either --out, for a new index, or --add-to, for one that exists")
