"""A selection with its words: what `engine select`, the app and Python are given."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any

from engine.data.source import LabelOrigin
from engine.display import charts, tables, wording
from engine.display.chart import Chart
from engine.display.table import Table
from engine.measure.budget import unit_name
from engine.selection.answer import Selection
from engine.selection.candidate import Candidate
from engine.selection.pareto import Axis, axes_of, pareto
from engine.text import printable
from store.errors import UserError


@dataclass(frozen=True, eq=False, repr=False)
class Answer(Selection):
    """Its attributes are the keys of `engine select --json`. It prints itself, in a notebook too.

    `source_problem` is set if the dataset's files are no longer as they were read, and `here` if its runs are
    of this kind of host.
    """

    source_problem: UserError | None
    here: bool

    @cached_property
    def answer(self) -> list[str]:
        """The headline, and then what qualifies it."""
        problem = [str(self.source_problem)] if self.source_problem else []
        return [wording.headline(self), *problem, *wording.details(self)]

    @property
    def labels(self) -> LabelOrigin:
        return self.matrix.label_origin

    @property
    def fit(self) -> str:
        return self.matrix.dataset.fit

    @property
    def events(self) -> int:
        return self.matrix.events

    @property
    def false_alarms_per(self) -> str:
        return unit_name(self.matrix.rate_hz)

    @property
    def table(self) -> Table[Candidate]:
        return tables.ranked(self)

    def pareto(self, axis: str | None = None) -> Chart:
        """Quality against `latency`, `throughput` or `size`; on a target, `cycles`, `flash` or `ram`."""
        axis, axes = axis or (Axis.CYCLES if self.question.target else Axis.LATENCY), axes_of(self.question)
        if axis not in axes:
            raise UserError(f"There is no axis {axis!r}.", f"Choose from {', '.join(axes)}.")
        figure = charts.pareto(pareto(self.matrix, self.question, Axis(axis)), self.question)
        if isinstance(figure, str):
            raise UserError(figure)
        return Chart(figure)

    def as_json(self) -> dict[str, Any]:
        best = self.recommendation
        plain = ("labels", "fit", "events", "false_alarms_per", "answer", "readiness", "missing")
        return {name: getattr(self, name) for name in plain} | {
            "question": self.question.as_json(),
            "recommendation": best and best.as_json() | {"runs": best.runs},
            "search": self.search and self.search.as_json(),
            "configs": [candidate.as_json() for candidate in self.configs],
            "detectors": [coverage.as_json() for coverage in self.detectors],
        }

    def __str__(self) -> str:
        lines = printable("\n".join([self.question.describe(), "", *self.answer]))
        return f"{lines}\n\n{self.table}" if self.configs else lines

    __repr__ = __str__

    def _repr_html_(self) -> str:
        asked, headline, *details = (
            escape(printable(line)) for line in (self.question.describe(), *self.answer)
        )
        listed = "".join(f"<li>{line}</li>" for line in details)
        return f"<p>{asked}</p><p><b>{headline}</b></p><ul>{listed}</ul>{self.table._repr_html_()}"
