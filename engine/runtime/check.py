"""Checks an exported model against its test vectors on this machine, and times it.

    python check.py [--provider NAME] [--out result.json]

It needs only NumPy and ONNX Runtime. `engine calibrate` turns the result file into an ECU profile.
The exit status is 0 if the scores are equal, 1 if not, and 2 if the check could not run.
"""

import argparse
import json
import os
import platform
import re
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING or __package__:
    from engine.runtime import scorer, timing
else:
    import scorer
    import timing

_RTOL, _ATOL = 1e-4, 1e-6
_MAY_DIFFER_IN_FORMAT_1 = 0.005


def differing(found: NDArray[Any], expected: NDArray[Any]) -> NDArray[np.bool_]:
    # Measured against the usual score too: rounding looms large in a score that is close to 0.
    finite = np.abs(expected[np.isfinite(expected)])
    usual = np.median(finite) if len(finite) else 0
    return np.asarray(~np.isclose(found, expected, _RTOL, _ATOL + _RTOL * usual, equal_nan=True))


def check(folder: Path, provider: str = scorer.CPU) -> dict[str, Any]:
    manifest = scorer.read_whole_export(folder)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if manifest["threads"] > cores:
        raise ValueError(
            f"the model was measured on {manifest['threads']} threads, and only {cores} fit here"
        )
    model = scorer.Scorer.load(folder, provider=provider)
    with np.load(folder / "vectors.npz") as vectors:
        segments, expected = np.split(vectors["rows"], vectors["starts"][1:]), vectors["scores"]
    scores: list[float | None] = []
    for segment in segments:
        scores += map(model.step, segment)
        model.end_segment()
    found = np.array(scores, dtype=np.float64)
    wrong = int(np.count_nonzero(differing(found, expected)))
    timed, _ = timing.measure(model, segments, manifest["threads"])
    return {
        "run_id": manifest["provenance"]["run_id"],
        "detector": manifest["detector"],
        "on_host": manifest["measured"],
        "board": f"{_board_name()}, {platform.system()} {platform.machine()}, {cores} usable cores",
        "provider": provider,
        "threads": manifest["threads"],
        "onnxruntime": sys.modules["onnxruntime"].__version__,
        "vectors": len(found),
        "wrong_vectors": wrong,
        "passed": wrong <= manifest.get("may_differ", _MAY_DIFFER_IN_FORMAT_1) * len(found),
        "on_board": asdict(timed) | {"wps": timed.wps, "noisy": bool(timed.noisy)},
    }


def _board_name() -> str:
    """Enough to tell two kinds of board apart: the device tree's model, or else the CPU's."""
    for path, pattern in (
        (Path("/proc/device-tree/model"), r"([^\0]+)"),
        (Path("/proc/cpuinfo"), r"(?:model name|CPU part)\s*: (.+)"),
    ):
        if path.is_file() and (match := re.search(pattern, path.read_text(errors="replace"))):
            return match[1]
    return platform.processor()


def main() -> int:
    parser = argparse.ArgumentParser(description="Check this export's test vectors, and time it.")
    parser.add_argument("--provider", default=scorer.CPU, help="an ONNX Runtime execution provider")
    parser.add_argument("--out", type=Path, default=Path("result.json"), help="default: result.json")
    args = parser.parse_args()
    try:
        result = check(Path(__file__).parent, args.provider)
        args.out.write_text(json.dumps(result, indent=1) + "\n", encoding="utf-8")
    except (ValueError, OSError, ArithmeticError) as error:
        print(f"check.py: {error}", file=sys.stderr)
        return 2
    except KeyError as error:
        print(f"check.py: manifest.json lacks the key {error}", file=sys.stderr)
        return 2
    timed, wrong = result["on_board"], result["wrong_vectors"]
    print(f"{result['vectors'] - wrong} of {result['vectors']} test vectors are equal.")
    print(f"{timed['wps']:,.0f} windows/s, p99 {timed['latency_p99_us']:,.1f} us. Wrote {args.out}.")
    return 0 if result["passed"] else 1


if __name__ == "__main__":
    sys.exit(main())
