"""Writes a report to a file, in place of nothing but an earlier report."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engine.data.stored import source_of
from store import dump, reader
from store.errors import UserError
from store.file import StoreFile

PAGES = (".html", ".htm")
_GENERATOR = b'<meta name="generator" content="ecolad">'


@contextmanager
def draft_for(out: Path, file: StoreFile) -> Iterator[Path]:
    """A file beside `out` that then takes its place, so that an error spares an earlier report."""
    suffix = out.suffix.lower()
    if suffix not in (*PAGES, ".csv", ".parquet"):
        raise UserError(f"Cannot tell what to write to {out}.", "End the name in .html, .csv or .parquet.")
    if not out.parent.is_dir():
        raise UserError(f"There is no folder {out.parent}.", "Create it, or give another --out.")
    if out.is_dir() or (out.exists() and out.stat().st_size and not _is_a_report(out, file)):
        raise UserError(f"{out} exists, and is not an earlier report.", "Give another --out.")
    for dataset in reader.catalogue(file).datasets.values() if suffix not in PAGES else ():
        source = source_of(dataset)
        if any(
            folder and Path(folder).resolve() in out.parents for folder in (source.path, source.options.train)
        ):
            raise UserError(
                f"In {out.parent} it would be read as a recording of {dataset.name}.", "Give another --out."
            )
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".") as scratch:
        yield (draft := Path(scratch, f"report{suffix}"))
        draft.replace(out)


def _is_a_report(path: Path, file: StoreFile) -> bool:
    if path.suffix.lower() not in PAGES:
        return dump.is_a_dump(file, path)
    with path.open("rb") as page:
        return _GENERATOR in page.read(1000)
