"""`engine forget`"""

import argparse

from engine import text
from engine.cli import arguments
from engine.cli.output import say
from store import reader, writer
from store.errors import UserError
from store.file import StoreFile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET", help="its source files and its audit events are kept")
    arguments.add_db(parser)


def run(args: argparse.Namespace) -> int:
    file = StoreFile(args.db)
    with file.reading() as connection:
        names = reader.read_catalogue(connection).datasets
    if args.dataset not in names:
        raise UserError(
            f"There is no dataset {args.dataset!r}.", f"The store has: {', '.join(names) or 'none'}."
        )
    say(f"Forgot {args.dataset} and its {text.count(writer.forget(file, args.dataset), 'run')}.")
    return 0
