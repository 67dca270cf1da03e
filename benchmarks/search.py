"""A search against the ladder's best, or a random one, each on a copy of a store with the ladder.

python -m benchmarks.search --db runs.duckdb --ecu s32k144 [--random]
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

from engine import Study, text
from engine.cli.question import add_question, question_keywords
from engine.search.options import SearchOptions
from engine.selection.form import form_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_question(parser)
    parser.add_argument("--budget", default="5min")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--random", action="store_true")
    args = parser.parse_args()
    print(
        "| Seed | Time | Trials | Choice | Quality | Cycles | Ladder's best | Quality | Cycles |\n"
        + "|---" * 9
        + "|"
    )
    for seed in range(args.seeds):
        with tempfile.TemporaryDirectory() as folder:
            db = Path(shutil.copy(args.db, folder))
            shutil.copytree(f"{args.db}.files", f"{db}.files")
            options, start = SearchOptions(args.budget, seed=seed, random=args.random), time.monotonic()
            found = Study(db).search_for(form_of(question_keywords(args)), options).search
        cells = (
            seed, text.duration(time.monotonic() - start), found.search.trials,
            found.choice.config.label + " (rejected)" * (not found.choice.accepted),
            text.quality(found.quality),
            text.rate(found.choice.cycles), found.rung.label, text.quality(found.rung_quality),
            text.rate(found.rung.cycles),
        )  # fmt: skip
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
