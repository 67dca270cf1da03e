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
    print(f"| Seed | Time | Trials | Monitor | Quality | Cycles |\n{'|---' * 6}|")
    for seed in range(args.seeds):
        with tempfile.TemporaryDirectory() as folder:
            db = Path(shutil.copy(args.db, folder))
            shutil.copytree(f"{args.db}.files", f"{db}.files")
            options, start = SearchOptions(args.budget, seed=seed, random=args.random), time.monotonic()
            answer = Study(db).search_for(form_of(question_keywords(args)), options)
        found, took = answer.search, text.duration(time.monotonic() - start)
        rows = [("Ladder", found.rung, found.rung_quality), ("Choice", found.choice, found.quality)]
        if not found.search.labelled:
            others = (each for each in answer.configs if each.searched and each is not found.choice)
            rows += [("Finalist", each, each.quality) for each in others]
        for role, monitor, quality in rows:
            name = f"{role}: {monitor.config.label}{' (rejected)' * (not monitor.accepted)}"
            cells = seed, took, found.search.trials, name, text.quality(quality), text.rate(monitor.cycles)
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
