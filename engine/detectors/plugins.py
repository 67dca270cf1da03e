"""Loads what other packages add through entry points."""

from importlib.metadata import EntryPoint

from store.errors import UserError


def load_entry[Plugin](entry: EntryPoint, kind: type[Plugin], noun: str) -> Plugin:
    try:
        loaded = entry.load()
    except Exception as error:  # Another package's code may raise anything.
        raise UserError(
            f"The {noun} {entry.name!r} ({entry.value}) does not load: {error}.",
            "Repair or uninstall its package.",
        ) from error
    if not isinstance(loaded, kind) or getattr(loaded, "name", None) != entry.name:
        raise UserError(f"The entry point {entry.value} is not a {kind.__name__} named {entry.name!r}.")
    return loaded
