"""`savh duplicates`."""

from typing import Annotated

from typer import Option

from savh_jax.cli import options, pictures
from savh_jax.cli.output import print_json


def command(
    index: pictures.SavedIndex,
    radius: Annotated[
        int | None, Option(help="The most bits that may differ; by default an eighth of them.")
    ] = None,
    min_similarity: Annotated[
        float | None, Option(help="The least cosine of two pictures' features. Default: 0.95.")
    ] = None,
    html: pictures.Html = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """List the groups of nearly equal pictures in an index. Nothing is deleted."""
    import savh_jax as savh
    from savh_jax.pictures.gallery import check_gallery_path

    if html is not None:
        check_gallery_path(html, overwrite)
    limits = pictures.given(radius=radius, min_similarity=min_similarity)
    groups = savh.open_index(index).duplicates(**limits)
    results = {f"Group {number}": group for number, group in enumerate(groups, 1)}
    if html is not None:
        savh.write_gallery(html, results, title="Near-duplicates", overwrite=overwrite)
    if json:
        print_json([pictures.as_records(group) for group in groups])
    else:
        pictures.print_matches(results) if groups else print("No near-duplicates.")
