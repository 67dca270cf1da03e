"""`engine audit`"""

import argparse

from engine.api.study import Study
from engine.cli import arguments
from engine.cli.output import note, print_json, print_table

_DEFAULT_LIMIT = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", nargs="?", metavar="RUN", help="a run id, or its first few characters")
    parser.add_argument("--dataset", metavar="NAME", help="only this dataset's events")
    parser.add_argument("--event", metavar="KIND", help="such as scaling, repair, threads, data or failed")
    parser.add_argument("--search", metavar="TEXT", help="only events that contain this text")
    parser.add_argument(
        "--limit",
        type=int,
        default=_DEFAULT_LIMIT,
        metavar="N",
        help="the newest N events (default: %(default)s)",
    )
    arguments.add_db(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    page = Study(args.db).audit(args.run, args.dataset, args.event, args.search, args.limit)
    events = page.events[::-1]
    if page.total > len(events):
        note(f"These are the newest {len(events):,} of {page.total:,} events; raise --limit for more.")
    if args.json:
        print_json({"events": [vars(event) for event in events], "total": page.total})
        return 0
    header, rows = ["logged at (UTC)", "run", "event", "detail"], []
    for event in events:
        first, *more = event.detail.split("\n")
        rows.append([f"{event.logged_at:%Y-%m-%d %H:%M:%S}", event.run_id or "", event.event, first])
        rows += [["", "", "", line] for line in more if args.run]
    print_table(header, rows, left=header)
    return 0
