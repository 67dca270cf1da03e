"""What a search gained over the ladder, on rows that it never saw: the newest for the question, or of all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.ladder.cells import Config
from engine.selection.candidate import Candidate
from engine.selection.lead import LeadInterval, lead
from engine.selection.matrix import Flags, ResultMatrix, optional
from engine.selection.question import Question
from store.records import Search


@dataclass(frozen=True)
class Gain:
    """`choice` is the search's own, made before the test part was scored, and `rung` the ladder's best there.

    Their qualities and the `interval` leave out the entities whose labels were searched on.
    """

    search: Search
    choice: Candidate
    quality: float | None
    rung: Candidate | None = None
    rung_quality: float | None = None
    interval: LeadInterval | None = None

    def as_json(self) -> dict[str, Any]:
        interval = self.interval and [self.interval.low, self.interval.high]
        return vars(self.search) | {
            "choice": self.choice.as_json(),
            "quality": self.quality,
            "ladder": self.rung and self.rung.as_json(),
            "ladder_quality": self.rung_quality,
            "interval": interval,
        }


def gain(
    matrix: ResultMatrix, configs: Sequence[Candidate], feasible: Flags, question: Question
) -> Gain | None:
    if not matrix.searches:
        return None
    own = [each for each in matrix.searches if each[0].question == question.describe()]
    (search, finalists), metric = (own or matrix.searches)[-1], question.rank_by
    first = Config.of_trial(finalists[0])
    model = matrix.model_of(first) if first in matrix.configs else None
    if not (choice := next((each for each in configs if matrix.model_of(each.config) == model), None)):
        return None
    unseen = np.array([entity.name not in search.labelled for entity in matrix.entities])
    qualities = matrix.average(np.where(unseen, matrix.counted(metric, matrix.ok), np.nan), metric)
    rungs = [
        each
        for each in configs
        if each.accepted and not each.searched and not np.isnan(qualities[each.index])
    ]
    if not rungs:
        return Gain(search, choice, optional(qualities[choice.index]))
    rung = max(rungs, key=lambda each: float(qualities[each.index]))
    found = lead(matrix, [choice, rung], feasible, metric, unseen) if choice.accepted else None
    interval = next(iter(found.intervals), None) if found else None
    return Gain(
        search, choice, optional(qualities[choice.index]), rung, float(qualities[rung.index]), interval
    )
