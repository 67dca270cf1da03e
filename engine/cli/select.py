"""`engine select`"""

import argparse
import shlex
from typing import Any

from engine.api.study import Study
from engine.cli import arguments
from engine.cli.output import print_json, say
from engine.cli.progress import progress_on_stderr
from engine.cli.question import add_question, question_keywords
from engine.display import tables
from engine.display.answer import Answer
from engine.display.table import Table
from engine.measure.evidence import Readiness
from engine.results.commands import command_for_missing
from engine.selection.form import form_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_question(parser)
    parser.add_argument(
        "--run-missing", action="store_true", help="first make the runs that the question lacks"
    )
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    study, question, made = Study(args.db), question_keywords(args), None
    if args.run_missing:
        with progress_on_stderr() as progress:
            made = study.run_missing(form_of(question), progress=progress)
    answer = study.select(**question)
    if args.json:
        print_json(answer.as_json())
    else:
        print_answer(answer, args.db)
    return 0 if answer.accepted and not (made and made.failed) else 1


def print_answer(answer: Answer, db: str) -> None:
    say("\n".join([answer.question.describe(), "", *answer.answer]))
    if answer.missing:
        there = f"On {answer.question.host}, run `{command_for_missing(answer.question, db)}`"
        say(f"{'Add --run-missing' if answer.here else there} to make the missing runs.")
    if answer.recommendation:
        say(_next_step(answer, db))
    shown: list[Table[Any]] = [
        answer.table,
        tables.coverages(answer.matrix, answer.question, answer.detectors),
        tables.by_fault_kind(answer.matrix, tables.best_of_each_detector(answer)),
    ]
    for table in shown:
        if table.rows:
            say(f"\n{table}")
    if answer.configs:
        say(f"\n{tables.MARKS}")


def _next_step(answer: Answer, db: str) -> str:
    assert answer.recommendation
    (entity, run_id), *others = answer.recommendation.runs.items()
    command, question = ["engine", "export", run_id, "--out", "DIR", *arguments.db_flag(db)], answer.question
    for flag, value in (
        ("--max-false-alarms", question.max_false_alarms),
        ("--alarm-rate", question.alarm_rate),
    ):
        command += [] if value is None else [flag, f"{value:.15g}"]
    command += ["--c", "--targets", question.target.name] if question.target else []
    several = others and len({each.train_blob for each in answer.matrix.entities}) > 1
    more = f" (for {entity}; --json lists the other {len(others)})" if several else ""
    purpose = "To ship it" if answer.readiness is Readiness.READY else "To try it on more recordings"
    return f"{purpose}: {shlex.join(command)}{more}"
