"""`savh update`."""

from savh_jax.cli import options, pictures


def command(
    index: pictures.SavedIndex, weights: pictures.MovedWeights = None, json: options.Json = False
) -> None:
    """Bring an index up to date with its folders: new, changed, moved and deleted pictures."""
    import savh_jax as savh

    opened = savh.open_index(index, weights=weights)
    opened.update()
    pictures.print_state(opened, index, json)
