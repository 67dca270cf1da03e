"""Calls of a study as data, to be made in another process. Each says what it gives."""

import tempfile
from typing import TYPE_CHECKING, Any, ClassVar

from msgspec import Struct

from engine.data.source import Source
from engine.data.stored import source_of
from engine.data.summary import DatasetSummary, summary_of
from engine.ladder.cells import Config
from engine.ladder.request import Request
from engine.measure.alarm_log import AlarmLog
from engine.measure.budget import AlarmSetting
from engine.search.options import SearchOptions
from store import reader

if TYPE_CHECKING:
    from engine.api.running import OnProgress
    from engine.api.study import Study


class Call(Struct, frozen=True, tag=True):
    gives: ClassVar[Any] = None

    def make(self, study: "Study", progress: "OnProgress") -> object:
        raise NotImplementedError


class Perform(Call, frozen=True):
    request: Request

    def make(self, study: "Study", progress: "OnProgress") -> None:
        study.perform(self.request, progress)


class RunMissing(Call, frozen=True):
    form: dict[str, str]
    only: list[Config] = []

    def make(self, study: "Study", progress: "OnProgress") -> None:
        study.run_missing(self.form, self.only, progress)


class Search(Call, frozen=True):
    form: dict[str, str]
    options: SearchOptions

    def make(self, study: "Study", progress: "OnProgress") -> None:
        study.search_for(self.form, self.options, progress)


class Inspect(Call, frozen=True):
    gives = DatasetSummary
    source: Source

    def make(self, study: "Study", progress: "OnProgress") -> DatasetSummary:
        from engine.data.load import load_with_reports

        return summary_of(*load_with_reports(self.source))


class Export(Call, frozen=True):
    gives = dict[str, Any]
    run_id: str
    out: str
    setting: AlarmSetting
    prefix: str | None = None
    target: str | None = None

    def make(self, study: "Study", progress: "OnProgress") -> dict[str, Any]:
        budget, rate = self.setting.budget, self.setting.rate
        return study.export(
            self.run_id, self.out, None, budget, rate, prefix=self.prefix, targets=self.target
        )


class Check(Call, frozen=True):
    """A run's alarms on other recordings, which are read as its own were. It gives them in words."""

    gives = str
    run_id: str
    setting: AlarmSetting
    path: str

    def make(self, study: "Study", progress: "OnProgress") -> str:
        own = source_of(reader.find_run(study.file, self.run_id).dataset).options
        with tempfile.TemporaryDirectory() as folder:
            Export(self.run_id, folder, self.setting).make(study, progress)
            found = study.score(
                folder,
                self.path,
                dbc=own.dbc or None,
                time=own.time,
                time_unit=own.time_unit,
                unit=own.unit or None,
            )
        return "\n".join(
            [found.summary, *found.warnings, *(["", str(found.table)] if found.table.rows else [])]
        )


class Report(Call, frozen=True):
    gives = str
    form: dict[str, str]
    out: str

    def make(self, study: "Study", progress: "OnProgress") -> str:
        return str(study.report(self.out, study.snapshot().answer(self.form)))


class ListAlarms(Call, frozen=True):
    gives = AlarmLog
    runs: list[str]
    setting: AlarmSetting
    rough_suspects: bool

    def make(self, study: "Study", progress: "OnProgress") -> AlarmLog:
        return study.alarms_of(self.runs, self.setting, self.rough_suspects)


AnyCall = Perform | RunMissing | Search | Inspect | Export | Check | Report | ListAlarms
