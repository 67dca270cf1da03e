"""`engine report`"""

import argparse
import tempfile
from contextlib import suppress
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
    if out.exists():
        _refuse_inputs(out, file)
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


def _refuse_inputs(out: Path, file: StoreFile) -> None:
    from engine.data.load import source_files

    inputs = [file.path]
    for dataset in reader.catalogue(file).datasets.values():
        with suppress(UserError):
            inputs += source_files(source_of(dataset))
    if any(path.exists() and out.samefile(path) for path in inputs):
        raise UserError(f"{out} is the store or one of its recordings.", "Give another --out.")
