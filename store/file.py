"""Opens the DuckDB file for moments at a time, so that several programs can share it."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib import resources
from pathlib import Path

import duckdb
import msgspec
from filelock import FileLock, Timeout

from store.blobs import Blobs
from store.errors import StoreError
from store.sql import Connection, column, in_memory, literal

MIGRATIONS = sorted((resources.files("store") / "migrations").iterdir(), key=lambda script: script.name)
_OLDEST_READER = "v1.4.0"
_QUEUE_S = 120
# A damaged file can fail in DuckDB's parser, binder or storage, or give rows that are not records.
_DAMAGE = (duckdb.Error, msgspec.MsgspecError, UnicodeError)


class StoreBusy(StoreError):
    """Another program has the file open."""


class StoreFile:
    """`patience_s` is how long to wait for a program that does not know our lock, such as DuckDB's shell."""

    def __init__(self, path: str | Path, patience_s: float = 5.0) -> None:
        self.path = Path(path).expanduser().resolve()
        self.patience_s = patience_s
        self.blobs = Blobs(self._beside(".files"))
        self._was_there = False

    def exists(self) -> bool:
        return self.path.exists() and (self.path.is_dir() or self.path.stat().st_size > 0)

    def stamp(self) -> tuple[tuple[int, int], ...]:
        """Changes whenever the file or its write-ahead log does."""
        stamps = []
        for path in (self.path, self._beside(".wal")):
            try:
                status = path.stat()
            except FileNotFoundError:
                continue
            stamps.append((status.st_mtime_ns, status.st_size))
        return tuple(stamps)

    def check_writable(self) -> None:
        if not self.path.parent.is_dir():
            raise StoreError(f"There is no folder {self.path.parent}.", "Create it, or give another --db.")
        for path in (self.path.parent, self.path, self.blobs.folder):
            if path.exists() and not os.access(path, os.W_OK):
                raise StoreError(f"{path} is read-only.", "Make it writable, or give a --db elsewhere.")

    @contextmanager
    def reading(self, connection: Connection | None = None) -> Iterator[Connection]:
        """The file as the default database of `connection`, or of a new one."""
        self._check_present()
        with ExitStack() as stack:
            stack.enter_context(self._locked())
            connection = connection or stack.enter_context(closing(in_memory()))
            with self._attached(connection, self.path, "READ_ONLY"):
                if self._version(connection) == len(MIGRATIONS):
                    yield connection
                    return
                if not all(os.access(path, os.W_OK) for path in (self.path, self.path.parent)):
                    # An archived store is upgraded in memory, each time that it is read.
                    stack.callback(connection.execute, "USE memory; DETACH upgraded")
                    connection.execute("ATTACH ':memory:' AS upgraded; COPY FROM DATABASE file TO upgraded")
                    connection.execute("USE upgraded")
                    _migrate(connection, self._version(connection))
                    yield connection
                    return
            with self._attached(connection, self.path, "READ_WRITE"):
                _migrate(connection, self._version(connection))
                yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, on a store that is there. It is brought up to date first."""
        self._check_present()
        self.check_writable()
        with self._locked(), closing(in_memory()) as connection:
            self._check_present()
            with self._attached(connection, self.path, "READ_WRITE"):
                _migrate(connection, self._version(connection))
                with _transaction(connection):
                    yield connection

    def create(self) -> None:
        """Unless it is there. Built aside and then renamed, so that a kill leaves a whole store or none."""
        self.check_writable()
        partial = self._beside(".partial")
        with self._locked(), closing(in_memory()) as connection:
            if self.exists():
                return
            for stale in (partial, self._beside(".partial.wal"), self._beside(".wal")):
                stale.unlink(missing_ok=True)
            with self._attached(connection, partial, f"STORAGE_VERSION '{_OLDEST_READER}'"):
                connection.execute("CREATE TABLE ecolad_schema AS SELECT 0 AS version")
                _migrate(connection, 0)
                connection.execute("CHECKPOINT")
            partial.replace(self.path)

    def _check_present(self) -> None:
        if not self.exists():
            raise StoreError(
                f"There is no store at {self.path}" + (" any more." if self._was_there else "."),
                f"If it was moved, move {self.blobs.folder.name} with it and give its new place as --db."
                if self._was_there
                else "Start with `engine run`, or give --db.",
            )
        self._was_there = True

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(self.path.name + suffix)

    def _version(self, connection: Connection) -> int:
        try:
            version = column(connection, "SELECT max(version) FROM ecolad_schema")[0]
        except duckdb.CatalogException:
            raise StoreError(
                f"{self.path} is a DuckDB file, but not an ecolad store.", "Give another --db."
            ) from None
        if not isinstance(version, int) or version < 0:
            raise self._explain(ValueError("it has no format number"))
        if version > len(MIGRATIONS):
            raise StoreError(
                f"{self.path} is from a newer ecolad (format {version}; this one reads {len(MIGRATIONS)}).",
                "Upgrade ecolad, or give another --db.",
            )
        return version

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if self.path.is_dir():
            raise StoreError(f"{self.path} is a folder, not a store.", "Give a file with --db.")
        lock = self._beside(".lock")
        with ExitStack() as stack:
            # Where we cannot write the lock we can only read, and DuckDB's own lock guards that.
            if os.access(lock if lock.exists() else lock.parent, os.W_OK):
                try:
                    stack.enter_context(FileLock(lock).acquire(_QUEUE_S, poll_interval=0.01))
                except Timeout:
                    raise StoreBusy(f"Another ecolad holds {lock}.", "Resume or stop it.") from None
                except OSError as error:
                    raise self._explain(error) from error
            yield

    @contextmanager
    def _attached(self, connection: Connection, path: Path, option: str) -> Iterator[None]:
        deadline = time.monotonic() + self.patience_s
        while True:
            try:
                connection.execute(f"ATTACH {literal(path)} AS file (TYPE duckdb, {option}); USE file")
                break
            except _DAMAGE as error:
                explained = self._explain(error)
                if not isinstance(explained, StoreBusy) or time.monotonic() > deadline:
                    raise explained from error
                time.sleep(0.1)
        try:
            try:
                yield
            finally:
                connection.execute("USE memory; DETACH file")
        except _DAMAGE as error:
            raise self._explain(error) from error

    def _explain(self, error: Exception) -> StoreError:
        message = " ".join(str(error).split())
        if any(sign in message for sign in ("Could not set lock", "already open", "handle conflict")):
            return StoreBusy(f"{self.path} is held open by another program ({message}).", "Close it there.")
        if "not a valid DuckDB" in message:
            return StoreError(f"{self.path} is not an ecolad store.", "Give another --db.")
        if any(sign in message for sign in ("No space left", "quota exceeded", "File too large")):
            return StoreError(
                f"The disk of {self.path} is full.", "Free some space; the same command then resumes."
            )
        if "newer version" in message or "version number" in message:
            return StoreError(f"{self.path} was written by a newer DuckDB.", "Upgrade ecolad and duckdb.")
        return StoreError(
            f"{self.path} is damaged or unreadable ({message}).", "Restore a copy, or give another --db."
        )


@contextmanager
def _transaction(connection: Connection) -> Iterator[None]:
    connection.begin()
    try:
        yield
    except BaseException:
        connection.rollback()
        raise
    connection.commit()


def _migrate(connection: Connection, version: int) -> None:
    """In one transaction, so that an interrupted upgrade leaves the store as it was."""
    if version == len(MIGRATIONS):
        return
    with _transaction(connection):
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            connection.execute(script.read_text(encoding="utf-8"))
            connection.execute(f"UPDATE ecolad_schema SET version = {number}")
