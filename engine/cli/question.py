"""The flags that make up a question, shared by `select`, `sweep`, `alarms` and `report`."""

import argparse
from collections.abc import Collection
from typing import Any

from engine.cli import arguments
from engine.selection.form import OPTIONS


def add_question(parser: argparse.ArgumentParser, keys: Collection[str] = OPTIONS, **helps: str) -> None:
    arguments.add_db(parser)
    for key in keys:
        option = OPTIONS[key]
        parser.add_argument(option.flag, metavar=option.metavar, help=helps.get(key, option.help))


def question_keywords(args: argparse.Namespace) -> dict[str, Any]:
    return {key: value for key in OPTIONS if (value := getattr(args, key, None)) is not None}
