"""The store at one moment, which answers questions. The CLI, the app and Python all get theirs here."""

from functools import lru_cache, partial

from engine.data.changes import source_problem
from engine.display.answer import Answer
from engine.measure.host import this_host
from engine.results.loading import load_matrix, with_alarms, with_firmware
from engine.results.profiles import ecu_of
from engine.selection.answer import select
from engine.selection.form import QuestionForm, parse_question
from engine.selection.matrix import ResultMatrix
from store.errors import UserError
from store.snapshot import Snapshot


class Results:
    def __init__(self, snapshot: Snapshot) -> None:
        self.file, self.snapshot = snapshot.file, snapshot
        self._problems: dict[str, UserError | None] = {}
        kept = lru_cache(maxsize=8)
        self._hosts, self._plain = kept(snapshot.hosts), kept(self._load)
        self._with_alarms = kept(partial(with_alarms, snapshot))
        self._with_firmware = kept(partial(with_firmware, snapshot))

    @property
    def datasets(self) -> list[str]:
        return list(self.snapshot.catalogue.datasets)

    def hosts(self, dataset: str) -> dict[str, int]:
        """The cores of each kind of host that has runs of the dataset; this host if none has."""
        here = this_host()
        return {record.host: record.cores for record in self._hosts(dataset)} or {here.name: here.cores}

    def resolve(self, dataset: str | None, host: str | None) -> tuple[str, str]:
        """A dataset may be left out if there is one only. `host` is any unique part of a host's name."""
        dataset = self._dataset(dataset or None)
        return dataset, _host(dataset, self.hosts(dataset), host or None)

    def matrix(self, dataset: str | None = None, host: str | None = None) -> ResultMatrix:
        return self._plain(*self.resolve(dataset, host))

    def answer(self, form: QuestionForm) -> Answer:
        ecu = ecu_of(form)
        plain = self.matrix(form.get("dataset"), form.get("host") or (ecu.host if ecu else None))
        name = plain.dataset.name
        question = parse_question(form, ecu, name, plain.host, plain.rate_hz)
        if name not in self._problems:
            self._problems[name] = source_problem(plain.dataset)
        matrix = self._with_alarms(plain, question.alarm_setting)
        if question.target:
            matrix = self._with_firmware(matrix, question.target.name, question.most_flash)
        selection = select(matrix, question)
        return Answer(
            **vars(selection), source_problem=self._problems[name], here=plain.host == this_host().name
        )

    def look_at_sources(self) -> None:
        """Again, at those that an answer was about."""
        datasets = self.snapshot.catalogue.datasets
        self._problems |= {name: source_problem(datasets[name]) for name in list(self._problems)}

    @property
    def source_problems(self) -> tuple[str, ...]:
        return tuple(str(problem) for problem in list(self._problems.values()) if problem)

    def _load(self, dataset: str, host: str) -> ResultMatrix:
        return load_matrix(self.snapshot, dataset, host, self.hosts(dataset).get(host, this_host().cores))

    def _dataset(self, name: str | None) -> str:
        if not self.datasets:
            raise UserError(f"{self.file.path} has no dataset.", "Start with `engine run`.")
        if name is None and len(self.datasets) == 1:
            return self.datasets[0]
        if name is None or name not in self.datasets:
            problem = "The store has several datasets." if name is None else f"There is no dataset {name!r}."
            raise UserError(problem, f"Give --dataset with one of: {', '.join(self.datasets)}.")
        return name


def _host(dataset: str, hosts: dict[str, int], wanted: str | None) -> str:
    here = this_host().name
    if wanted is None:
        matches = [here] if here in hosts else list(hosts)
    elif wanted in hosts or wanted == here:
        matches = [wanted]
    else:
        matches = [host for host in hosts if wanted.lower() in host.lower()]
    if len(matches) != 1:
        problem = "was run on several kinds of host" if matches else f"has no runs on a host like {wanted!r}"
        raise UserError(f"{dataset} {problem}.", f"Give --host with part of one of: {'; '.join(hosts)}.")
    return matches[0]
