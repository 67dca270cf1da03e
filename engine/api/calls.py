"""Calls of a study as data, to be made in another process. Each says what it gives."""

from typing import TYPE_CHECKING, Any, ClassVar

from msgspec import Struct

from engine.data.source import Source
from engine.data.summary import DatasetSummary, summarise
from engine.ladder.cells import Config
from engine.ladder.request import Request
from engine.measure.alarm_log import AlarmLog
from engine.measure.budget import AlarmSetting
from engine.search.options import SearchOptions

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
        return summarise(self.source)


class Export(Call, frozen=True):
    gives = dict[str, Any]
    run_id: str
    out: str
    setting: AlarmSetting

    def make(self, study: "Study", progress: "OnProgress") -> dict[str, Any]:
        return study.export(
            self.run_id, self.out, max_false_alarms=self.setting.budget, alarm_rate=self.setting.rate
        )


class ListAlarms(Call, frozen=True):
    gives = AlarmLog
    runs: list[str]
    setting: AlarmSetting

    def make(self, study: "Study", progress: "OnProgress") -> AlarmLog:
        return study.alarms_of(self.runs, self.setting)


AnyCall = Perform | RunMissing | Search | Inspect | Export | ListAlarms
