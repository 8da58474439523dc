"""`savh info`."""

from savh_jax.cli import options, pictures
from savh_jax.cli.output import print_json, print_table


def command(index: pictures.SavedIndex, json: options.Json = False) -> None:
    """Say what an index holds, and whether a refit is due."""
    import savh_jax as savh

    state = savh.open_index(index).describe()
    if json:
        print_json(state)
        return
    state |= {name: ", ".join(state[name]) for name in ("folders", "columns")}
    state |= {name: "yes" if state[name] else "no" for name in ("by_picture", "by_text")}
    state["refit_due"] = state["refit_due"] or "no"
    print_table([{"index": name.replace("_", " "), "value": v} for name, v in state.items()])
