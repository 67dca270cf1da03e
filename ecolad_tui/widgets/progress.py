"""Owns the one evaluation that the app may have running, and shows how far it is."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from textual.content import Content
from textual.message import Message
from textual.widgets import Static

from ecolad_tui.background import post, warn
from ecolad_tui.theme import MUTED, plain
from engine import text
from engine.text import roughly
from store.errors import UserError

if TYPE_CHECKING:
    from engine.api.background import Background
    from engine.api.calls import AnyCall
    from engine.runner.progress import Progress

_BAR = 16


class RunProgress(Static):
    class Changed(Message):
        """An evaluation started or ended."""

    def __init__(self, log: list[str]) -> None:
        super().__init__()
        self._log = log
        self._process: Background | None = None
        self._latest: Progress | None = None
        self._cancelled = False

    @property
    def active(self) -> bool:
        return self._process is not None

    def on_mount(self) -> None:
        self._ticker = self.set_interval(1, self._paint, pause=True)

    def on_unmount(self) -> None:
        if self._process:
            self._process.cancel()

    def refuse_if_active(self) -> bool:
        if self.active:
            self.notify("An evaluation is running. Wait for it, or cancel it with ctrl+x.")
        return self.active

    def start(self, db: Path, call: "AnyCall") -> None:
        from engine.api.background import Background

        if self.refuse_if_active():
            return
        self._process, self._latest, self._cancelled = Background(db, call), None, False
        threading.Thread(target=self._follow, args=[self._process], daemon=True).start()
        self.display = True
        self._paint()
        self._ticker.resume()
        self.post_message(self.Changed())

    def cancel(self) -> None:
        if self._process and not self._cancelled:
            self._cancelled = True
            self._paint()
            threading.Thread(target=self._process.cancel, daemon=True).start()

    def _follow(self, process: "Background") -> None:
        try:
            process.result(lambda progress: post(self, self._advance, progress))
        except UserError as error:
            post(self, self._finish, error)
        else:
            post(self, self._finish, None)

    def _advance(self, progress: "Progress") -> None:
        self._latest = progress
        if progress.message:
            self._log.append(progress.message)

    def _finish(self, error: UserError | None) -> None:
        self._process, self.display = None, False
        self._ticker.pause()
        done, failed = (self._latest.done, self._latest.failed) if self._latest else (0, 0)
        if self._cancelled:
            outcome = "Cancelled. Finished runs are kept."
        elif error:
            outcome = str(error)
        elif failed:
            outcome = f"Finished, but {failed} of {text.count(done, 'run')} failed. Runs (5) says why."
        else:
            outcome = f"Finished {text.count(done, 'run')}." if done else "Everything was evaluated already."
        self._log.append(outcome)
        if error and not self._cancelled:
            warn(self, error)
        else:
            self.notify(outcome, severity="warning" if failed else "information", timeout=3)
        self.post_message(self.Changed())

    def _paint(self) -> None:
        progress = self._latest
        if self._cancelled or not (progress and progress.total):
            doing = "Stopping…" if self._cancelled else progress.activity if progress else "Starting…"
            self.update(plain(doing, "$primary"), layout=False)
            return
        filled = _BAR * progress.done // progress.total
        left = f" about {roughly(progress.left_s)} left " if progress.left_s else ""
        self.update(
            Content.assemble(
                ("━" * filled, "$primary"),
                ("─" * (_BAR - filled), "$foreground 30%"),
                plain(f" {progress.done}/{progress.total} ", "bold"),
                plain(f" {progress.failed} failed " if progress.failed else "", "$error"),
                left,
                plain(f" {progress.activity}", MUTED),
            ),
            layout=False,
        )
