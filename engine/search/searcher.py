"""Runs a search's trials side by side until its time or its number is up, and picks the finalists."""

import math
import tempfile
import time
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from engine import text
from engine.ladder.cells import Config
from engine.ladder.recipes import recipe_of, sources_of
from engine.runner.progress import Progress
from engine.runner.slots import Slots
from engine.runner.steps import Reply, Stopped, TrialStep, Tried
from engine.search.goal import Goal
from engine.search.head_start import HeadStart, head_start
from engine.search.proposals import Proposer
from engine.search.ranking import Ranking, merit
from store import reader, writer
from store.blobs import Blobs
from store.errors import UserError
from store.file import StoreFile
from store.records import AuditEvent, Trial, TrialOutcome

_HOPELESS = 0.7
"""Of the best trial's first look."""
_LONGEST_TRIAL = 1 / 3
_FINAL_S, _MOST_FOR_FINALS = 6, 0.3


class Searcher:
    """`trials` are by number.

    It resumes from those in the store, whose time counts against the `budget_s`. One that timed out is tried
    again if it now gets longer.
    """

    def __init__(
        self, file: StoreFile, goal: Goal, budget_s: float, most_trials: float, timeout_s: float
    ) -> None:
        self.file, self.goal, self.budget_s, self.most_trials = file, goal, budget_s, most_trials
        stored = reader.trials(file, goal.search_id)
        self._began = time.monotonic() - max((trial.elapsed_s for trial in stored), default=0)
        self._timeout_s = min(timeout_s, _LONGEST_TRIAL * budget_s) if most_trials == math.inf else timeout_s
        self.trials = {
            trial.number: trial
            for trial in stored
            if not _timed_out(trial) or trial.seconds >= self._timeout_s
        }
        self._start = HeadStart([], {}, {}) if goal.random else head_start(file, goal)
        self._configs = {number: Config.of_trial(trial) for number, trial in self.trials.items()}
        self.ranking = Ranking(self.trials.values(), goal.entities[0])

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._began

    def run(self, open_slots: Callable[[], Slots]) -> Generator[Progress]:
        with ExitStack() as stack:
            scratch = Blobs(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ecolad-"))))
            threads = stack.enter_context(ThreadPoolExecutor(256))
            slots = stack.enter_context(closing(open_slots()))
            running: dict[Future[Reply], Trial] = {}
            while (left_s := self._left_s(slots.count)) > 0:
                while len(running) < slots.count and (step := self._next(scratch, slots.count + 1)):
                    running[threads.submit(slots.perform, step, self._timeout_s)] = step.trial
                if not running:
                    break
                yield self._progress()
                for future in wait(running, min(left_s, 1), FIRST_COMPLETED).done:
                    yield self._progress(self._record(running.pop(future), future.result()))
        self._require_a_result(bool(running))

    def _left_s(self, slots: int) -> float:
        """The finalists are fitted again and meet the test part within the budget too."""
        share = len({entity.train_blob for entity in self.goal.all_entities}) / len(self.goal.entities)
        by_time = sorted(self.ranking.best_first, key=lambda trial: trial.seconds)
        slowest = {trial.detector: trial.seconds for trial in by_time}
        finals = sum(
            share * slowest[trial.detector] / min(2, slots) + _FINAL_S / 2 for trial in self.ranking.finalists
        )
        return self.budget_s - self.elapsed_s - min(finals + _FINAL_S, _MOST_FOR_FINALS * self.budget_s)

    def _next(self, scratch: Blobs, lag: int) -> TrialStep | None:
        """A trial knows all but the last few before it, however the workers happen to finish."""
        number = next(at for at in range(len(self._configs) + 1) if at not in self._configs)
        started = [self._configs[at] for at in range(number)]
        for seen in range(max(0, number - lag + 1), number + 1):
            if number >= self.most_trials or any(at not in self.trials for at in range(seen)):
                return None
            known = [self.trials[at] for at in range(seen)]
            if config := Proposer(self.goal, self._start, known, started).next():
                self._configs[number] = config
                return self._step(scratch, number, config, known)
        return None

    def _step(self, scratch: Blobs, number: int, config: Config, known: list[Trial]) -> TrialStep:
        goal, question = self.goal, self.goal.question
        recipes = (
            recipe_of(each, 0, entity, each.changes_on(entity))
            for entity in goal.entities
            for each in (config, *sources_of(config, entity))
        )
        fits = {recipe: self._start.fits[recipe] for recipe in recipes if recipe in self._start.fits}
        step = TrialStep(
            str(scratch.folder), 1,
            Trial(goal.search_id, goal.dataset.name, number, config.detector, config.overrides, config.scale,
                   config.runtime),
            0, goal.entities, goal.by_labels, question.rank_by.value, question.alarm_setting,
            goal.limits_for(config.detector), _bar(known), fits,
        )  # fmt: skip
        for name in step.files:
            if not scratch.has(name):
                scratch.put(self.file.blobs.get(name))
        return step

    def _record(self, blank: Trial, reply: Reply) -> str:
        assert isinstance(reply, Tried | Stopped)
        trial = (
            reply.trial
            if isinstance(reply, Tried)
            else replace(blank, reason=reply.reason.replace("; raise --timeout", ""))
        )
        trial = replace(trial, seconds=self._timeout_s) if _timed_out(trial) else trial
        trial = self.trials[trial.number] = replace(trial, elapsed_s=self.elapsed_s)
        self.ranking = Ranking(self.trials.values(), self.goal.entities[0])
        said = f"trial {trial.number}, {Config.of_trial(trial).label}: {self.summary(trial)}"
        writer.add_trial(
            self.file,
            trial,
            AuditEvent(trial.dataset, None, "trial", f"search {trial.search_id[:8]}, {said}"),
        )
        return said

    def summary(self, trial: Trial) -> str:
        if trial.outcome is not TrialOutcome.OK:
            return f"{trial.outcome}: {trial.reason}"
        cycles = f", about {text.rate(trial.cycles)} cycles" if trial.cycles else ""
        return f"{self.goal.question.rank_by.label} {text.quality(trial.value)}{cycles}"

    def _progress(self, message: str = "") -> Progress:
        best = next(iter(self.ranking.finalists), None)
        so_far = f"best so far: {best.detector}, {self.summary(best)}" if best else "nothing fits yet"
        done, left_s = len(self.trials), max(0.0, self.budget_s - self.elapsed_s)
        pace = self.elapsed_s / max(1, done)
        total = min(self.most_trials, done + 1 + left_s / pace)
        return Progress(
            done, int(total), 0, min(left_s, (total - done) * pace), f"searching; {so_far}", message
        )

    def _require_a_result(self, cut_short: bool) -> None:
        if self.ranking.best_first:
            return
        tried, budget = text.count(len(self.trials), "trial"), text.duration(self.budget_s)
        over = [trial for trial in self.trials.values() if trial.outcome is TrialOutcome.OVER_LIMIT]
        if all(map(_timed_out, self.trials.values())):
            raise UserError(f"No trial ended within the --budget of {budget}.", "Give it more time.")
        nearest = min(over, key=lambda trial: trial.strain or 0) if over else next(iter(self.trials.values()))
        problem = f"None of {tried} {'meets the limits' if over else 'gave a result'}."
        more = (
            "Give it more time, or loosen that limit."
            if cut_short
            else "Loosen that limit, or watch fewer signals."
        )
        raise UserError(
            f"{problem} Nearest: {Config.of_trial(nearest).label}: {nearest.reason}.", more if over else ""
        )


def _timed_out(trial: Trial) -> bool:
    return (trial.reason or "").startswith("timed out")


def _bar(known: list[Trial]) -> float:
    good = [trial for trial in known if trial.outcome is TrialOutcome.OK]
    return _HOPELESS * (max(good, key=merit).glance or 0) if good else 0.0
