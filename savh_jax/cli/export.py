"""`savh export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from savh_jax.cli import options, pictures
from savh_jax.cli.output import print_json


def command(
    index: pictures.SavedIndex,
    out: Annotated[Path, Option("--out", "-o", help="A .faiss, .npy or .parquet file.")],
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write an index's codes for Faiss or NumPy, or also its features and columns to Parquet."""
    import savh_jax as savh

    opened = savh.open_index(index)
    codes, listing = opened.export(out, overwrite=overwrite)
    if json:
        print_json({"rows": len(opened), "codes": str(codes), "pictures": str(listing)})
    elif codes == listing:
        print(f"Saved {len(opened):,} rows to {codes}")
    else:
        print(f"Saved {len(opened):,} codes to {codes}, and their pictures' paths to {listing}")
