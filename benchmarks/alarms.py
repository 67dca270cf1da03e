"""Do alarms hold on unseen drives? Each split keeps a quarter of a fleet aside, for the export to score.

python -m benchmarks.alarms FOLDER [--detectors pca,usad] [--splits 20]
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engine import Study

BUDGET = 1


@dataclass(frozen=True)
class Outcome:
    detector: str
    rate_aside: float
    upper: float
    caught: int
    faults: int


def split(drives: list[Path], detectors: list[str], seed: int) -> Iterator[Outcome]:
    aside = np.random.default_rng(seed).choice(len(drives), round(len(drives) / 4), replace=False)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for at, drive in enumerate(drives):
            (own := folder / ("aside" if at in aside else "fleet")).mkdir(exist_ok=True)
            (own / drive.name).symlink_to(drive.resolve())
        study = Study(folder / "runs.duckdb")
        study.run(
            folder / "fleet", fit="fleet", inject=True, split_seed=seed, detectors=detectors, tiers="cpu-1t"
        )
        for config in study.select(max_false_alarms=BUDGET).configs:
            detector = config.config.detector
            stated = study.export(config, folder / detector)["alarms"]
            rate = Study.score(folder / detector, folder / "aside").alarms_per_hour
            yield Outcome(
                detector, rate, stated["false_alarms_upper"], stated["events_caught"], stated["events"]
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="healthy drives of one vehicle, as CSV")
    parser.add_argument("--detectors", default="pca")
    parser.add_argument("--splits", type=int, default=20)
    args = parser.parse_args()
    drives, detectors = sorted(args.folder.glob("*.csv*")), args.detectors.split(",")
    outcomes = [each for seed in range(args.splits) for each in split(drives, detectors, seed)]
    print(
        "| Detector | Median an hour | Highest | Within budget | The bound holds | Caught |\n"
        + "|---" * 6
        + "|"
    )
    for detector in detectors:
        own = [each for each in outcomes if each.detector == detector]
        rates = [each.rate_aside for each in own]
        within, held = (
            sum(rate <= BUDGET for rate in rates),
            sum(each.rate_aside <= each.upper for each in own),
        )
        caught = sum(each.caught for each in own) / sum(each.faults for each in own)
        figures = f"{statistics.median(rates):.2f} | {max(rates):.2f} | {within} | {held} | {caught:.0%}"
        print(f"| `{detector}` | {figures} |")


if __name__ == "__main__":
    main()
