"""Turns what exported folders measured on a board into an ECU profile."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec

from engine.runtime.timing import P99_CALLS
from engine.selection.ecu import Ecu, Slowdown
from store.errors import UserError

_Positive = msgspec.Meta(gt=0)


@dataclass(frozen=True)
class Speed:
    wps: Annotated[float, _Positive]
    latency_p50_us: Annotated[float, _Positive]
    latency_p99_us: Annotated[float, _Positive]
    latency_calls: int
    noisy: bool


@dataclass(frozen=True)
class HostSpeed(Speed):
    host: str


@dataclass(frozen=True)
class BoardResult:
    """The part of check.py's result file that a profile needs."""

    detector: str
    board: str
    provider: str
    threads: int
    vectors: int
    wrong_vectors: int
    passed: bool
    on_host: HostSpeed
    on_board: Speed

    @property
    def latency_slowdown(self) -> float:
        """With too few calls a p99 is only the slowest call, and two of those say nothing about a ratio."""
        if min(self.on_board.latency_calls, self.on_host.latency_calls) < P99_CALLS:
            return self.on_board.latency_p50_us / self.on_host.latency_p50_us
        return self.on_board.latency_p99_us / self.on_host.latency_p99_us


def read_result(path: Path, provider: str | None) -> BoardResult:
    """From a result file, or from an exported folder, which is then checked and timed on this machine."""
    try:
        if path.is_dir():
            from engine.measure import cores
            from engine.runtime import check, scorer

            with cores.alone():
                result = msgspec.convert(check.check(path, provider or scorer.CPU), BoardResult)
        else:
            result = msgspec.json.decode(path.read_bytes(), type=BoardResult)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except (msgspec.DecodeError, KeyError) as error:
        raise UserError(
            f"{path} is not a result of check.py: {error}.", "Run check.py on the board."
        ) from error
    except (ValueError, ArithmeticError) as error:
        raise UserError(f"Cannot time {path}: {error}.") from error
    if provider not in (None, result.provider):
        raise UserError(
            f"{path} was measured with {result.provider}, not with {provider}.",
            f"Run `python check.py --provider {provider}` on the board.",
        )
    if not result.passed:
        raise UserError(
            f"In {path}, {result.wrong_vectors} of {result.vectors} test vectors gave another score.",
            "The model does not work on that board or provider, so its timing is not used.",
        )
    return result


def calibrate(results: Sequence[BoardResult], name: str) -> Ecu:
    """Each detector gets its worst slowdown; those without a result get the worst of all."""
    shared = {
        "boards": {f"{result.board} with {result.provider}" for result in results},
        "measuring hosts": {result.on_host.host for result in results},
    }
    for what, kinds in shared.items():
        if len(kinds) > 1:
            raise UserError(
                f"The results come from different {what}: {'; '.join(sorted(kinds))}.",
                "Make a profile of each.",
            )
    detectors: dict[str, Slowdown] = {}
    for result in results:
        worst = detectors.get(result.detector, Slowdown(0, 0))
        detectors[result.detector] = Slowdown(
            batch=max(worst.batch, _rounded(result.on_host.wps / result.on_board.wps)),
            latency=max(worst.latency, _rounded(result.latency_slowdown)),
        )
    return Ecu(
        name=name,
        host=results[0].on_host.host,
        threads=max(result.threads for result in results),
        slowdown=max(max(slowdown.batch, slowdown.latency) for slowdown in detectors.values()),
        detectors=detectors,
    )


def _rounded(factor: float) -> float:
    return float(f"{factor:.4g}")
