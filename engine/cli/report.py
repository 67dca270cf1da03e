"""`engine report`"""

import argparse
import tempfile
from pathlib import Path

from engine import text
from engine.cli.asking import add_question, ask
from engine.cli.output import say
from engine.data.stored import source_of
from engine.selection.answer import answer
from engine.selection.results import Results
from store import dump, reader
from store.errors import UserError
from store.file import StoreFile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", required=True, type=Path, metavar="FILE",
        help="an .html page for the question, or the runs as .csv or .parquet",
    )  # fmt: skip
    add_question(parser)


def run(args: argparse.Namespace) -> int:
    out, file = args.out.expanduser().resolve(), StoreFile(args.db)
    suffix = out.suffix.lower()
    if suffix not in (".html", ".htm", ".csv", ".parquet"):
        raise UserError(
            f"Cannot tell what to write to {args.out}.", "End the name in .html, .csv or .parquet."
        )
    if not out.parent.is_dir():
        raise UserError(f"There is no folder {out.parent}.", "Create it, or give another --out.")
    _protect_users_files(out, file)
    # Written aside and renamed, so that an error leaves an earlier report as it was.
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        draft = Path(scratch, f"report{suffix}")
        if suffix.startswith(".htm"):
            from engine.ship.report import render

            draft.write_text(render(answer(*ask(args))), encoding="utf-8")
        else:
            grid = Results(file).grid(args.dataset, args.host) if args.dataset or args.host else None
            dataset, host = grid.dataset.name if grid else None, grid.host if grid and args.host else None
            if suffix == ".csv":
                dump.write_csv(file, draft, dataset, host, text.spreadsheet_safe)
            else:
                dump.write_parquet(file, draft, dataset, host)
        draft.replace(out)
    say(f"Wrote {args.out}.")
    return 0


def _protect_users_files(out: Path, file: StoreFile) -> None:
    if out.is_dir() or (out.exists() and out.stat().st_size and not _is_a_report(out)):
        raise UserError(f"{out} exists, and is not an earlier report.", "Give another --out.")
    for dataset in reader.catalogue(file).datasets.values():
        if (
            not out.suffix.lower().startswith(".htm")
            and Path(source_of(dataset).path).resolve() == out.parent
        ):
            raise UserError(
                f"In {out.parent} it would be read as a recording of {dataset.name}.", "Give another --out."
            )


def _is_a_report(path: Path) -> bool:
    # A page and a CSV show it at their start, and Parquet in its footer.
    with path.open("rb") as file:
        ends = file.read(1000)
        file.seek(max(0, path.stat().st_size - 100_000))
        ends += file.read()
    return b'<meta name="generator" content="ecolad">' in ends or (
        b"latency_p99_us" in ends and b"run_id" in ends
    )
