"""Counts finished runs on microcontrollers. That does not depend on the host, so it is done on this one."""

from collections import deque
from collections.abc import Iterable, Iterator

from engine import codegen, text
from engine.evaluation.stored_model import StoredModel
from engine.ladder.cells import Config
from engine.ladder.request import Request
from engine.mcu import toolchain
from engine.mcu.targets import TARGETS
from engine.measure import cores
from engine.measure.budget import AlarmSetting, rows_per_unit
from engine.measure.host import this_host
from engine.runner.pool import Pool
from engine.runner.steps import Counted, CountStep, Reply, Stopped
from store import reader, writer
from store.file import StoreFile
from store.reader import RunRecords
from store.records import AuditEvent, Blob, FirmwareCost, Run, Status


class CountQueue:
    """Holds the artifacts that lack a cost on one of the request's targets.

    `failed` counts stored ones too.
    """

    def __init__(self, file: StoreFile, request: Request) -> None:
        if request.targets:
            toolchain.require()
        self.file, self.request, self.done, self.failed = file, request, 0, 0
        self._waiting: deque[tuple[Run, str]] = deque()
        self._seen, self._pool = set[str](), Pool()

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, runs: Iterable[Run]) -> None:
        if not self.request.targets:
            return
        new = {run.artifact_id: run for run in runs if run.artifact_id and run.artifact_id not in self._seen}
        self._seen.update(new)
        for target in dict.fromkeys(self.request.targets):
            room = self.request.most_flash or TARGETS[target].most_flash
            known = reader.standing_costs(self.file, new, target, codegen.VERSION, room)
            for artifact_id, run in new.items():
                failed = artifact_id in known and known[artifact_id].status is Status.FAILED
                if artifact_id not in known or (failed and self.request.retry):
                    self._waiting.append((run, target))
                else:
                    self.failed += failed

    def count(self, all_of_them: bool) -> Iterator[tuple[str, str]]:
        """What is happening, or what has.

        Unless it is for all, it leaves those that would leave a core idle.
        """
        at_once = this_host().cores
        while len(self) >= (1 if all_of_them else at_once):
            batch = [self._waiting.popleft() for _ in range(min(at_once, len(self)))]
            # Always on the first entity that a model serves, since the worst sample depends on the rows.
            found = [reader.runs_of_model(self.file, run)[0] for run, _ in batch]
            steps = [self._step(records, target) for records, (_, target) in zip(found, batch, strict=True)]
            yield "counting " + ", ".join(dict.fromkeys(Config.of(each.run).label for each in found)), ""
            # They would disturb the timings of another run, though nothing can disturb them.
            with cores.alone():
                costs = list(
                    map(cost_of, steps, self._pool.perform(steps, self.request.timeout_s), strict=True)
                )
            events = list(map(_event, found, costs, strict=True))
            writer.put_firmware_costs(self.file, costs, events)
            self.done += len(costs)
            self.failed += sum(cost.status is Status.FAILED for cost in costs)
            yield from (("", f"{(event.run_id or '')[:8]} {event.detail}") for event in events)

    def close(self) -> None:
        self._pool.close()

    def _step(self, found: RunRecords, target: str) -> CountStep:
        assert found.evaluation
        point = AlarmSetting().point_on(found.evaluation.curve, rows_per_unit(found.entity.rate_hz))
        return CountStep(
            str(self.file.blobs.folder), 1, StoredModel.of(found), target, found.entity.test_blob,
            found.evaluation.blobs[Blob.SCORES], point, self.request.most_flash,
        )  # fmt: skip


def cost_of(step: CountStep, reply: Reply) -> FirmwareCost:
    if isinstance(reply, Counted):
        return reply.cost
    assert isinstance(reply, Stopped) and step.model.artifact
    own = step.model.artifact.artifact_id, step.target, codegen.VERSION, toolchain.name()
    return FirmwareCost(*own, reply.status, reply.reason)


def summary(cost: FirmwareCost) -> str:
    if cost.status is not Status.OK:
        return f"{cost.status}: {cost.reason}"
    return (
        f"{text.size(cost.flash_bytes)} of flash, {text.size(cost.ram_bytes)} of RAM, "
        f"{cost.instructions:,} instructions in the worst of {text.count(cost.samples or 0, 'sample')}"
    )


def _event(found: RunRecords, cost: FirmwareCost) -> AuditEvent:
    kind = "target" if cost.status is Status.OK else cost.status.value
    detail = f"{Config.of(found.run).label} on {cost.target}: {summary(cost)}"
    return AuditEvent(found.run.dataset, found.run.run_id, kind, detail)
