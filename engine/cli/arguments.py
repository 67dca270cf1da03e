"""Flags that several commands share."""

import argparse
from collections.abc import Callable

from engine.api.study import DEFAULT_DB


def add_db(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--db", default=DEFAULT_DB, metavar="FILE", help="the store (default: %(default)s)")


def db_flag(db: str) -> list[str]:
    """For a command that is printed for the user to run next."""
    return [] if db == DEFAULT_DB else ["--db", db]


def add_json(parser: argparse.ArgumentParser | argparse._ArgumentGroup) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def add_list[Item](
    parser: argparse.ArgumentParser | argparse._ArgumentGroup,
    flag: str,
    kind: Callable[[str], Item],
    help: str,
) -> None:
    """A comma-separated flag, which may be repeated."""

    def parse(written: str) -> list[Item]:
        try:
            items = [kind(item.strip()) for item in written.split(",") if item.strip()]
        except ValueError:
            raise argparse.ArgumentTypeError(f"cannot read {written!r}: give {help}") from None
        if not items:
            raise argparse.ArgumentTypeError("the list is empty")
        return items

    parser.add_argument(flag, type=parse, action="extend", metavar="LIST", help=help)
