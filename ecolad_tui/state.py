"""What every screen shows: the store at one moment, and the answer to the current question."""

from dataclasses import dataclass

from engine.display import tables
from engine.display.answer import Answer
from engine.ladder.cells import Config
from engine.measure.host import this_host
from engine.results.profiles import ecu_of
from engine.results.results import Results
from engine.selection.form import QuestionForm
from store.errors import UserError
from store.file import StoreFile
from store.snapshot import RunSummary


@dataclass(frozen=True, eq=False)
class AppState:
    results: Results
    form: QuestionForm
    answer: Answer

    @property
    def file(self) -> StoreFile:
        return self.results.file

    @property
    def exact_form(self) -> dict[str, str]:
        """For another process to ask the same."""
        return {**self.form, "dataset": self.answer.question.dataset, "host": self.answer.question.host}

    def basis(self, projected: bool = True) -> dict[str, str]:
        return tables.basis(self.answer.matrix, self.answer.question if projected else None)

    def runs(self, limit: int | None = None, offset: int = 0, **equal: object) -> list[RunSummary]:
        question = self.answer.question
        return self.results.snapshot.runs(
            question.dataset, question.host, limit=limit, offset=offset, **equal
        )

    def run_of(self, config: Config, entity: str) -> RunSummary:
        """The run with the lowest seed among the good ones, or else among the others."""
        runs = self.runs(entity=entity, **vars(config))
        if not runs:
            raise UserError(
                f"{config.label} has not been run on {entity}.", "Press r to run what is missing."
            )
        return min(runs, key=lambda run: (run.status != "ok", run.seed))


def dataset_of(results: Results, form: QuestionForm) -> str:
    """A remembered dataset that is gone gives way to the newest."""
    return form["dataset"] if form.get("dataset") in results.datasets else results.datasets[-1]


def state_of(results: Results, form: QuestionForm) -> AppState:
    """Where the command line would ask which host is meant, the app shows the first."""
    dataset, ecu = dataset_of(results, form), ecu_of(form)
    hosts, host = list(results.hosts(dataset)), form.get("host", "")
    if host not in hosts:
        host = "" if (ecu and ecu.host) or this_host().name in hosts else hosts[0]
    answer = results.answer({**form, "dataset": dataset, "host": host})
    answer.answer  # noqa: B018 (its words are worked out here, off the interface's thread)
    return AppState(results, form, answer)
