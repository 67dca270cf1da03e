"""The networks' graphs against the same modules in eager torch, against TSB-AD's, and in int8.

Speed does not depend on what the weights have learnt, so the networks barely train.
"""

import contextlib
import importlib
import io
import itertools
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from benchmarks.harness import Result, Workload, race, workloads
from benchmarks.tsb_ad import tsb_ad
from engine.backends._quantise import quantise
from engine.data.model import Rows
from engine.detectors.model import Model
from engine.detectors.registry import BUILT_IN
from engine.detectors.spec import Detector, Params, Runtime
from engine.ladder.scaling import baseline, final_params, scale_params
from engine.runtime.scorer import OnnxModel, Scorer, WindowScores

BARELY = {"steps": 2, "batch": 8}
WINDOWS = 1024
CHUNKS = (16, 64, 256, 1024)
BATCH_TARGETS = {"usad": 2, "paano": 2, "paano-large": 2}
INT8_TARGETS = {"paano": 2, "paano-large": 2}

# TSB-AD's class, and the parameters that give ours its size for so many signals.
PEERS: dict[str, tuple[str, Callable[[int], Params]]] = {
    "usad": ("USAD", lambda signals: {"hidden": 16, "latent": 5}),
    "tranad": (
        "TranAD",
        lambda signals: {"model": 2 * signals, "heads": signals, "feed_forward": 16, "layers": 1},
    ),
    "omnianomaly": ("OmniAnomaly", lambda signals: {}),
    "timesnet": ("TimesNet", lambda signals: {"model": 8, "layers": 1, "kernels": 6}),
}


@dataclass(frozen=True)
class Fitted:
    model: Model
    graph: bytes
    module: torch.nn.Module
    rows: Rows

    @classmethod
    def on(cls, detector: Detector, workload: Workload, overrides: Params) -> Fitted:
        base = baseline(detector, {**BARELY, **overrides})
        params = final_params(scale_params(detector, base, 1.0, *workload.train.rows.shape))
        code = importlib.import_module(detector.module)
        model = code.fit(workload.train, params, 0, "cpu")
        rows = max(workload.test.segments, key=len)[: WINDOWS + model.window - 1]
        return cls(model, model.export(), code.restore(model.weights, params), rows)

    def eager(self, rows: Rows) -> Rows:
        with torch.inference_mode():
            return self.module(torch.from_numpy(rows)).numpy()

    def scorer(self, scores: WindowScores, chunk: int = 1) -> Scorer:
        return Scorer(scores, self.rows.shape[1], self.model.window, self.model.delay, chunk=chunk)

    def one_sample(self, scores: WindowScores) -> Callable[[], object]:
        scorer, rows = self.scorer(scores), itertools.cycle(self.rows)
        for _ in range(self.model.window):
            scorer.step(next(rows))
        return lambda: scorer.step(next(rows))

    def batch(self, scores: WindowScores) -> tuple[Callable[[], object], int]:
        """A pass over the rows at the fastest chunk size, and that size."""
        chunks = sorted({*CHUNKS, self.model.chunk})
        pieces = [self.rows[: chunk + self.model.window - 1] for chunk in chunks]
        seconds = race(*(partial(scores, piece) for piece in pieces), rounds=2, block_s=0.005)
        _, chunk = min((time / chunk, chunk) for time, chunk in zip(seconds, chunks, strict=True))
        return partial(self.scorer(scores, chunk).batch, self.rows), chunk


def _against_ourselves(detector: Detector, workload: Workload) -> Iterator[Result]:
    name, fitted = detector.name, Fitted.on(detector, workload, {})
    onnx = OnnxModel(fitted.graph)

    ours, eager = race(fitted.one_sample(onnx), fitted.one_sample(fitted.eager))
    yield Result(f"{name}, one sample", workload.name, ours, "eager torch", eager, 3)

    sides: list[WindowScores] = [onnx, fitted.eager]
    if Runtime.ONNX_INT8 in detector.runtimes:
        sides.append(OnnxModel(quantise(fitted.graph, workload.train, fitted.model.window)))
    passes, chunks = zip(*map(fitted.batch, sides), strict=True)
    ours, eager, *int8 = race(*passes)
    what, remark = f"{name}, {WINDOWS} windows", f"chunks of {chunks[0]} and {chunks[1]}"
    yield Result(what, workload.name, ours, "eager torch", eager, BATCH_TARGETS.get(name), remark)
    for small in int8:
        remark = f"chunks of {chunks[2]} and {chunks[0]}"
        yield Result(f"{what}, int8", workload.name, small, "onnx", ours, INT8_TARGETS.get(name), remark)


def _against_tsb_ad(detector: Detector, workload: Workload) -> Result:
    title, sized = PEERS[detector.name]
    signals = workload.train.rows.shape[1]
    fitted = Fitted.on(detector, workload, sized(signals))
    scorer = fitted.scorer(OnnxModel(fitted.graph), fitted.model.chunk)
    # It prints its device and its progress, and calls torch in deprecated ways.
    with (
        contextlib.redirect_stdout(unseen := io.StringIO()),
        contextlib.redirect_stderr(unseen),
        warnings.catch_warnings(action="ignore"),
    ):
        peer = getattr(tsb_ad(f"models.{title}"), title)(fitted.model.window, signals)
        # With several signals it scores as many windows as it gets rows, by repeating the last.
        ours, theirs = race(
            partial(scorer.batch, fitted.rows), partial(peer.decision_function, fitted.rows[:WINDOWS])
        )
    size = sum(parameter.numel() for parameter in peer.model.parameters())
    remark = f"{fitted.model.parameters:,} and {size:,} parameters"
    return Result(f"{detector.name}, {WINDOWS} windows", workload.name, ours, "TSB-AD", theirs, 2, remark)


def run(data: Path | None) -> Iterator[Result]:
    torch.set_num_threads(1)
    networks = [detector for detector in BUILT_IN.values() if Runtime.TORCH in detector.runtimes]
    for detector, workload in itertools.product(networks, workloads(data)):
        yield from _against_ourselves(detector, workload)
        if detector.name in PEERS:
            yield _against_tsb_ad(detector, workload)
