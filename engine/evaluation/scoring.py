"""Scores whole parts, on several cores, and copies with faults by the windows that the faults touch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from engine.data.model import Part, Rows, runs_of
from engine.runtime.scorer import Scorer, Scores

_CHUNKS_A_PIECE = 8


@dataclass(frozen=True, eq=False)
class Scored:
    """A part with the model's own score of each window, per segment, and the score of each row."""

    part: Part
    windows: list[Scores]
    scores: Scores


class PartScorer:
    def __init__(self, scorer: Scorer, threads: int = 1) -> None:
        self.scorer, self.threads = scorer, threads

    def each[Item, Result](self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """The runtimes let go of the interpreter, so threads that share a model keep as many cores busy."""
        if self.threads == 1:
            return list(map(work, items))
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(work, items))

    def score(self, part: Part) -> Scored:
        windows = [np.empty(max(0, len(rows) - self.scorer.window + 1)) for rows in part.segments]
        todo = [(rows, own, 0, len(own)) for rows, own in zip(part.segments, windows, strict=True)]
        return self._filled(part, windows, todo)

    def score_copies(self, healthy: Scored, copies: Part) -> Scored:
        """For whole copies of the healthy part, one after another, with some rows changed."""
        windows, todo, window = [], [], self.scorer.window
        for rows, original, known in zip(
            copies.segments, cycle(healthy.part.segments), cycle(healthy.windows)
        ):
            windows.append(own := known.copy())
            changes = np.concatenate(([0], (rows != original).any(axis=1).cumsum()))
            touched = runs_of(changes[window:] > changes[:-window])
            # State carries a change to the end of the segment.
            todo += [
                (rows, own, *run)
                for run in (touched if self.scorer.state is None else [(0, len(own))] if touched else [])
            ]
        return self._filled(copies, windows, todo)

    def _filled(
        self, part: Part, windows: list[Scores], todo: Sequence[tuple[Rows, Scores, int, int]]
    ) -> Scored:
        scorer = self.scorer

        def pieces() -> Iterator[tuple[Rows, Scores]]:
            for rows, own, first, last in todo:
                size = _CHUNKS_A_PIECE * scorer.chunk if scorer.state is None else max(1, last)
                for start in range(first, last, size):
                    stop = min(start + size, last)
                    yield rows[start : stop + scorer.window - 1], own[start:stop]

        self.each(lambda piece: np.copyto(piece[1], self._window_scores(piece[0])), pieces())
        scores = map(scorer.row_scores, windows, map(len, part.segments), strict=True)
        return Scored(part, windows, np.concatenate([np.empty(0), *scores]))

    def _window_scores(self, rows: Rows) -> Scores:
        """Signals that are held between samples repeat whole rows, which a one-row model scores once."""
        if self.scorer.first_score > 1 or self.scorer.state is not None:
            return self.scorer.window_scores(rows)
        changed = np.append(True, (rows[1:] != rows[:-1]).any(axis=1))
        scores: Scores = self.scorer.window_scores(rows[changed])[changed.cumsum() - 1]
        return scores
