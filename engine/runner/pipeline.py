"""Takes one job from its fit to its runs, by saying which steps it still needs and taking their replies."""

from collections import defaultdict
from collections.abc import Iterator
from uuid import uuid4

from engine.evaluation.identity import evaluation_id, validation_id
from engine.evaluation.stored_model import StoredModel
from engine.ladder.jobs import Job, Task
from engine.ladder.scaling import final_params
from engine.runner.outcome import Outcome, Parts, outcome
from engine.runner.steps import (
    BuildStep,
    Built,
    Evaluated,
    EvaluateStep,
    FitStep,
    Fitted,
    Reply,
    Stopped,
    Timed,
    TimeStep,
)
from store import keys
from store.records import Artifact, Blob, Cost, Evaluation, PartName, Records


class Pipeline:
    def __init__(self, job: Job, folder: str) -> None:
        self.job, self.fit, self._folder = job, job.fit, folder
        self._known = Records(*(dict(by_id) for by_id in vars(job.known).values()))
        self._stopped: dict[str, Stopped] = {}

    def fit_step(self) -> FitStep | None:
        job, lead = self.job, self.job.tasks[0]
        if self.fit:
            return None
        return FitStep(
            self._folder, lead.cell.config.fit_threads, lead, job.recipe, job.host.name, job.reused
        )

    def build_steps(self) -> list[BuildStep]:
        lacking = {task.cell.config.runtime: task for task in self._going() if not self._artifact(task)}
        return [BuildStep(self._folder, 1, self._model(task)) for task in lacking.values()]

    def evaluate_steps(self, cores: int) -> list[EvaluateStep]:
        lacking: dict[str, dict[str, Task]] = defaultdict(dict)
        for task in self._going():
            if not all(self._evaluations(task)):
                lacking[task.cell.config.runtime][evaluation_id(self._artifact_id(task), task.entity)] = task
        validations = {
            name: each for name, each in self._known.evaluations.items() if each.part is PartName.VALIDATION
        }
        steps = []
        for tasks in lacking.values():
            model, tests = (
                self._model(next(iter(tasks.values()))),
                [(t.entity, t.buffer) for t in tasks.values()],
            )
            cap = 1 if model.backend.saved else model.fit.threads
            steps.append(EvaluateStep(self._folder, cap, model, tests, validations, cores))
        return steps

    def take(self, step: FitStep | BuildStep | EvaluateStep, reply: Reply) -> None:
        match reply:
            case Fitted():
                self.fit = reply.fit
            case Built():
                self._known.artifacts[reply.artifact.artifact_id] = reply.artifact
            case Evaluated():
                self._known.evaluations.update({each.evaluation_id: each for each in reply.evaluations})
                for task in self._going():
                    if stopped := reply.stopped.get(evaluation_id(self._artifact_id(task), task.entity)):
                        self._stopped[task.run_id] = stopped.during(step.phase)
            case Stopped():
                for task in self.job.tasks:
                    if isinstance(step, FitStep) or task.cell.config.runtime == step.model.runtime:
                        self._stopped.setdefault(task.run_id, reply.during(step.phase))

    def targets(self) -> Iterator[tuple[list[Task], TimeStep | None]]:
        """The tasks that share a cost, each time with the step that takes it, unless it is known."""
        groups: dict[tuple[str, int], list[Task]] = defaultdict(list)
        for task in self.job.tasks:
            groups[task.cell.config.runtime, task.cell.config.threads].append(task)
        for (_, threads), tasks in groups.items():
            going = [task for task in tasks if task.run_id not in self._stopped]
            if not going or all(map(self._cost, going)):
                yield tasks, None
                continue
            evaluation = self._evaluations(going[0])[0]
            assert evaluation
            yield tasks, TimeStep(self._folder, threads, self._model(going[0]), evaluation.blobs[Blob.SCORES])

    def finish(self, tasks: list[Task], reply: Reply | None) -> Outcome:
        timed, parts = reply if isinstance(reply, Timed) else None, []
        cost = timed and self._new_cost(tasks[0], timed)
        for task in tasks:
            stopped = self._stopped.get(task.run_id)
            if not stopped and isinstance(reply, Stopped):
                stopped = reply.during(TimeStep.phase)
            if stopped:
                parts.append(Parts(task, self.fit, stopped=stopped))
            else:
                own = self._artifact(task), *self._evaluations(task), cost or self._cost(task)
                parts.append(Parts(task, self.fit, *own, timed=timed))
        return outcome(self.job, parts)

    def _going(self) -> list[Task]:
        return [task for task in self.job.tasks if task.run_id not in self._stopped]

    def _artifact_id(self, task: Task) -> str:
        assert self.fit
        return keys.artifact_id(self.fit.model_id, task.cell.config.runtime)

    def _artifact(self, task: Task) -> Artifact | None:
        return self._known.artifacts.get(self._artifact_id(task))

    def _model(self, task: Task) -> StoredModel:
        assert self.fit
        config, params = task.cell.config, final_params(task.changes)
        artifact = self._artifact(task)
        return StoredModel(
            config.detector, params, task.cell.seed, config.runtime, task.entity, self.fit, artifact
        )

    def _evaluations(self, task: Task) -> tuple[Evaluation | None, Evaluation | None]:
        """Of the test part, and of the validation part."""
        artifact_id, known = self._artifact_id(task), self._known.evaluations
        return known.get(evaluation_id(artifact_id, task.entity)), known.get(
            validation_id(artifact_id, task.entity)
        )

    def _cost(self, task: Task) -> Cost | None:
        """The run's own, or else the newest on its target, unless it is to be taken again."""
        target = self._artifact_id(task), self.job.host.name, task.cell.config.threads
        costs = [
            cost
            for cost in self._known.costs.values()
            if (cost.artifact_id, cost.target, cost.threads) == target
        ]
        own = [cost for cost in costs if task.stored and cost.cost_id == task.stored.cost_id]
        cost = next(reversed(own or costs), None)
        # A cost that is newer than the run's own has already been taken again.
        return None if not cost or cost.noisy or (task.retime and own == costs[-1:]) else cost

    def _new_cost(self, task: Task, timed: Timed) -> Cost:
        timing = timed.timing
        return Cost(
            uuid4().hex[:16], self._artifact_id(task), self.job.host.name, task.cell.config.threads,
            timing.n_scored, timing.infer_s, timing.spread, timing.timed_s, timing.latency_p50_us,
            timing.latency_p99_us, timing.latency_max_us, timing.latency_calls, bool(timing.noisy),
            timing.cpu_ratio, timed.memory_bytes,
        )  # fmt: skip
