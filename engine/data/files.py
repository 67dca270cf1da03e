"""Opening files, gzipped or not, and naming things after them."""

import gzip
import io
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from store.errors import UserError

_HEAD_BYTES = 1 << 18
# Left to choose among all code pages, the library takes a lone degree sign for Chinese or Cyrillic.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]


def _without_gz(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def suffix_of(path: Path) -> str:
    return _without_gz(path).suffix.lower()


def name_of(path: Path) -> str:
    name = (path.name or "root") if path.is_dir() else _without_gz(path).stem
    # Bytes of a file name that are no UTF-8 could not be stored.
    return name.encode(errors="replace").decode()


def natural_order(path: Path) -> tuple[list[str | int], str]:
    """A sort key that puts drive-2 before drive-10."""
    pieces = re.split(r"([0-9]+)", path.name.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], path.name


def open_binary(path: Path) -> BinaryIO:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    return cast(BinaryIO, gzip.open(path) if zipped else path.open("rb"))


def open_text(path: Path) -> TextIO:
    import charset_normalizer

    with open_binary(path) as file:
        head = file.read(_HEAD_BYTES)
    if len(head) == _HEAD_BYTES and (end := head.rfind(b"\n")) > 0:
        head = head[: end + end % 2]  # Whole characters, also in UTF-16.
    matches = charset_normalizer.from_bytes(head, cp_isolation=_ENCODINGS, threshold=1.0)
    # Valid multi-byte UTF-8 does not arise by chance, however unlike a language the signal names look.
    match = min(matches, key=lambda one: not (one.encoding == "utf_8" and one.multi_byte_usage), default=None)
    if match is None or str(match).rstrip("\0").count("\0") > 1 + len(head) // 1000:
        raise UserError(f"{path} is not text.", "Export the recording as CSV, Parquet, MDF4 or a CAN log.")
    encoding = "utf_8_sig" if match.encoding == "utf_8" else match.encoding
    return io.TextIOWrapper(open_binary(path), encoding=encoding, errors="replace")


@contextmanager
def scratch_file(suffix: str, copy_of: Path | None = None) -> Iterator[Path]:
    """A plainly named, unzipped file, for libraries that read `*` or `[` in a path as a pattern."""
    with tempfile.TemporaryDirectory(prefix="ecolad-") as folder:
        scratch = Path(folder, f"data{suffix}")
        if copy_of:
            with open_binary(copy_of) as source, scratch.open("wb") as target:
                shutil.copyfileobj(source, target)
        yield scratch
