"""Opening files, gzipped or not, and naming things after them."""

import gzip
import io
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, BinaryIO, TextIO, cast

ENDINGS = {
    "text": (".csv", ".tsv", ".tab", ".txt", ".dat", ".msl", ".ascii", ".log", ".candump", ".asc", ".trc"),
    "mdf": (".mf4", ".mdf"),
    "blf": (".blf",),
    "parquet": (".parquet", ".pq"),
    "numpy": (".npy", ".npz"),
    "workbook": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
}
SUFFIXES = frozenset(suffix for own in ENDINGS.values() for suffix in own)
"""What marks a file in a folder as a recording, since listing a folder opens no file."""
_HEAD_BYTES = 1 << 16
# Left to choose among all code pages, the library takes a lone degree sign for Chinese or Thai.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def _without_gz(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def suffix_of(path: Path) -> str:
    return _without_gz(path).suffix.lower()


def storable(name: str) -> str:
    """Bytes of a file name that are no UTF-8 could not be stored."""
    return name.encode(errors="replace").decode()


def name_of(path: Path) -> str:
    return storable((path.name or "root") if path.is_dir() else _without_gz(path).stem)


def short_names(paths: Iterable[Path]) -> dict[Path, str]:
    """Each file's name, after its folder's where another has the same."""
    own = dict.fromkeys(paths)
    uses = Counter(path.name for path in own)
    return {path: path.name if uses[path.name] == 1 else f"{path.parent.name}/{path.name}" for path in own}


def natural_order(path: Path) -> tuple[list[str | int], str]:
    """A sort key that puts drive-2 before drive-10."""
    pieces = re.split(r"([0-9]+)", path.as_posix().casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], path.name


def is_zipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def open_binary(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path) if is_zipped(path) else path.open("rb"))


def head_of(path: Path) -> bytes:
    """A logger that loses power leaves zeros after its last line, which are left out."""
    with open_binary(path) as file:
        return file.read(_HEAD_BYTES).rstrip(b"\0")


def open_text(path: Path) -> TextIO:
    return io.TextIOWrapper(open_binary(path), _encoding(head_of(path)), errors="replace")


@lru_cache(maxsize=8)
def _encoding(head: bytes) -> str:
    import chardet

    return chardet.detect(head, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


@contextmanager
def nameless_copy(path: Path) -> Iterator[IO[bytes]]:
    """An unzipped copy that the system removes however the process ends."""
    with open_binary(path) as source, tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(source, copy)
        copy.seek(0)
        yield copy


def path_to(file: IO[bytes]) -> str:
    """For a library that takes only paths. A temporary file has a name on Windows alone."""
    return file.name if isinstance(file.name, str) else f"/dev/fd/{file.fileno()}"
