"""Gathers what is wrong with each of a source's files, so that all of it is told at once."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from engine.data.files import ENDINGS, short_names, storable, suffix_of
from store.errors import UserError

_MOST_LISTED = 50


class BadFiles:
    def __init__(self, paths: Collection[Path], skip: bool) -> None:
        self._total, self._skip = len(paths), skip
        self._names = short_names(paths)
        # Beside recordings of other kinds, a workbook is as likely to be their paperwork.
        workbooks = {path for path in paths if suffix_of(path) in ENDINGS["workbook"]}
        self._optional_workbooks = workbooks if len(workbooks) < len(paths) else set()
        self.errors: dict[Path, UserError] = {}
        self.skipped: dict[Path, str] = {}
        """Files that are sound but would add no evidence, with the reason."""

    def __contains__(self, path: Path) -> bool:
        return path in self.errors or path in self.skipped

    @contextmanager
    def collecting(self, path: Path) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.errors.setdefault(path, error)
        except OSError as error:
            self.errors[path] = UserError(f"{path} cannot be read: {error.strerror or error}.", "Check it.")
        except MemoryError:
            self.errors[path] = UserError(
                f"There is not enough memory to read {path}.", "Cut it into shorter recordings."
            )

    @property
    def is_fatal(self) -> bool:
        return not self._skip and not self.errors.keys() <= self._optional_workbooks

    @property
    def notes(self) -> list[str]:
        reasons = {path: error.problem for path, error in self.errors.items()} | self.skipped
        return [
            storable(f"Left out the file {self._names[path]}: {reason}") for path, reason in reasons.items()
        ]

    def refusal(self, any_left: bool) -> UserError:
        """A flaw that several files share, such as their DBC's, is told once."""
        messages = list(dict.fromkeys(str(self.errors[path]) for path in sorted(self.errors)))
        if len(messages) == 1 and not any_left:
            return next(iter(self.errors.values()))
        listed = "".join(f"\n- {message}" for message in messages[:_MOST_LISTED])
        more = f"\n- and {len(messages) - _MOST_LISTED:,} more" * (len(messages) > _MOST_LISTED)
        return UserError(
            f"{len(self.errors):,} of {self._total:,} files cannot be used:{listed}{more}\n",
            "Correct them, or add --skip-bad to go on without them." if any_left else "Correct them.",
        )
