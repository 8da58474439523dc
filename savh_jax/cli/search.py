"""`savh search`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from savh_jax.cli import options, pictures
from savh_jax.cli.output import print_json


def command(
    index: pictures.SavedIndex,
    queries: Annotated[list[Path] | None, Argument(help="Pictures to search by.")] = None,
    text: Annotated[
        list[str] | None, Option("--text", "-t", help="Words to search by. Repeatable.")
    ] = None,
    k: Annotated[int, Option("-k", help="How many pictures to find for each query.")] = 12,
    html: pictures.Html = None,
    weights: pictures.MovedWeights = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Find the pictures in an index that are nearest to a picture or to some words.

    Example: savh search my-index query.jpg --html results.html
    """
    import savh_jax as savh
    from savh_jax.pictures.gallery import check_gallery_path

    if not queries and not text:
        raise ValueError("give a picture to search by, or --text 'some words'")
    if html is not None:
        check_gallery_path(html, overwrite)
    opened = savh.open_index(index, weights=weights)
    results: dict[Any, Any] = {path: opened.search(path, k) for path in queries or ()}
    results |= {words: opened.search(text=words, k=k) for words in text or ()}
    if html is not None:
        savh.write_gallery(html, results, overwrite=overwrite)
    if json:
        print_json([{"query": str(q), "matches": pictures.as_records(results[q])} for q in results])
    else:
        pictures.print_matches(results)
