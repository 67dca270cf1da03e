"""The ladder and the sweep as they are given to Python and printed by the command line."""

from dataclasses import dataclass
from html import escape
from typing import Any

from engine.display import tables, wording
from engine.display.table import Table
from engine.selection.coverage import Coverage
from engine.selection.degradation import Ladder
from engine.selection.matrix import ResultMatrix
from engine.selection.question import Question
from engine.text import printable


class _Printed:
    def parts(self) -> list[str | Table[Any]]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(printable(str(part)) for part in self.parts())

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{escape(printable(p))}</p>" if isinstance(p, str) else p._repr_html_() for p in self.parts()
        )


@dataclass(frozen=True, repr=False)
class LadderResult(_Printed):
    matrix: ResultMatrix
    ladder: Ladder

    def parts(self) -> list[str | Table[Any]]:
        matrix, ladder = self.matrix, self.ladder
        shown: list[Table[Any]] = [
            tables.ladder(matrix, ladder),
            tables.by_fault_kind(matrix, tables.top_rungs(ladder)),
        ]
        none = [] if ladder.lines else ["No run lies on a tier of the ladder yet; `engine run` makes them."]
        return [
            f"{matrix.dataset.name} on {matrix.host}. {wording.basis(matrix)}",
            *none,
            *(t for t in shown if t.rows),
        ]

    def as_json(self) -> dict[str, Any]:
        matrix = self.matrix
        lines = [
            {
                "detector": line.name,
                "rank_drift": line.rank_drift,
                "degradation": line.degradation,
                "tiers": [
                    {name: value for name, value in vars(rung).items() if name != "index"}
                    | {"kind_auc_pr": matrix.kind_auc_pr.get(rung.index, {})}
                    for tier in self.ladder.tiers
                    if (rung := line.rungs.get(tier))
                ],
            }
            for line in self.ladder.lines
        ]
        return tables.basis(matrix) | {"detectors": lines}


@dataclass(frozen=True, repr=False)
class SweepResult(_Printed):
    matrix: ResultMatrix
    question: Question
    curves: dict[str, list[Coverage]]

    @property
    def sweep(self) -> list[Coverage]:
        return [coverage for curve in self.curves.values() for coverage in curve]

    def parts(self) -> list[str | Table[Any]]:
        hindsight = (
            "Achievable AUC-PR picks each entity's best configuration with hindsight: it is an upper bound."
        )
        about = f"{self.question.describe(with_tau=False)}. {wording.basis(self.matrix)}\n{hindsight}"
        return [about, tables.coverages(self.matrix, self.question, self.sweep)]

    def as_json(self) -> dict[str, Any]:
        points = [coverage.as_json() for coverage in self.sweep]
        return tables.basis(self.matrix) | {"projected": self.question.projected, "sweep": points}
