"""Whether the files of a stored dataset are still those that it was read from."""

from pathlib import Path

from engine.data.layout import source_files
from engine.data.stored import has_changed, source_of
from store.errors import UserError
from store.records import DatasetRecord

_READ_AGAIN = "`engine run`, or running the missing runs, reads it again."


class SourceChanged(UserError):
    """The source is there and differs, so the stored runs may not be those of today's files."""


def source_problem(dataset: DatasetRecord) -> UserError | None:
    if not dataset.files:
        return None
    known = {Path(file.path): file for file in dataset.files}
    try:
        present = source_files(source_of(dataset))
        changed = next((path for path in present if path in known and has_changed(known[path])), None)
    except (UserError, OSError) as error:
        gone = next((path for path in known if not path.is_file()), None)
        return UserError(
            f"{gone}, a source of {dataset.name}, has moved or is gone." if gone else str(error),
            "New runs use the store's copy of its rows. To follow edits, add it from its new place.",
        )
    if changed:
        problem = f"{changed} has changed since it was read, and these results are of its old content."
    elif new := [path for path in present if path not in known]:
        problem = f"{new[0]} is new since {dataset.name} was read, and these results are without it."
    elif removed := sorted(known.keys() - set(present)):
        problem = f"{removed[0]} is gone since {dataset.name} was read, and these results still have it."
    else:
        return None
    return SourceChanged(problem, _READ_AGAIN)
