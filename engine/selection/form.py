"""A question as it is typed, on the command line, in the app or in Python, and how that is read."""

from collections.abc import Mapping
from enum import StrEnum

from engine.measure.budget import ALARM_RATES, AlarmSetting
from engine.selection.ecu import PARTS, Ecu
from engine.selection.limits import CEILINGS, Option
from engine.selection.quantities import parse_number, parse_tau, parse_whole
from engine.selection.question import REFERENCE_TAU, Metric, Mode, Question
from engine.text import did_you_mean
from store.errors import UserError

QuestionForm = Mapping[str, str]
"""By keyword. What is absent or empty takes its default."""

_RATES = ", ".join(f"{rate:g}" for rate in ALARM_RATES)
OPTIONS = {
    option.key: option
    for option in (
        Option("dataset", "Dataset", "NAME", "needed if the store has several"),
        Option("host", "Host", "TEXT",
               "part of a host's name (default: the ECU profile's, or this kind of host)"),
        Option(
            "tau", "Target τ", "RATE",
            "windows per second, or a period: 500, 50k, 2ms (default: the recording's own rate, or 500)",
        ),
        Option("threads", "Thread budget", "N", "the thread budget (default: 1, or the ECU's)"),
        Option("mode", "Mode", "{stream,batch}", "batch drops the per-sample deadline"),
        Option("ecu", "ECU", "NAME|FILE",
               f"one of {', '.join(PARTS)}, or a profile: its limits apply, with its target or its slowdown"),
        *(ceiling.option for ceiling in CEILINGS),
        Option("min_coverage", "Least coverage", "SHARE",
               "share of entities that must be feasible (default: all)"),
        Option(
            "alarm_rate", "Alarm rate", "SHARE",
            f"sets the threshold by the share of validation rows above it, and not by a budget: {_RATES}",
        ),
        Option("rank_by", "Rank by", "METRIC",
               f"{', '.join(Metric)} (default: auc_pr, or caught under a budget)"),
    )
}  # fmt: skip


def form_of(keywords: Mapping[str, object]) -> dict[str, str]:
    for key in keywords:
        if key not in OPTIONS:
            raise UserError(f"{key!r} is not a part of a question.", did_you_mean(key, OPTIONS))
        if keywords[key] == "":
            raise UserError(f"{OPTIONS[key].flag} is empty.", "Give it a value, or leave it out.")
    return {key: str(value) for key, value in keywords.items() if value is not None}


def parse_question(
    form: QuestionForm,
    ecu: Ecu | None = None,
    dataset: str = "",
    host: str = "",
    rate_hz: float | None = None,
) -> Question:
    """About this dataset, which was recorded at `rate_hz`, on this host."""
    tau = parse_tau(form["tau"]) if form.get("tau") else rate_hz or REFERENCE_TAU
    limits: dict[str, float | None] = {}
    for ceiling in CEILINGS:
        key = ceiling.option.key
        bounds = [ceiling.parse(form[key], tau)] if form.get(key) else []
        if ecu and ceiling.profile and (own := getattr(ecu, ceiling.profile)) is not None:
            bounds.append(own)
        limits[key] = min(bounds, default=None)
    if limits["max_flash"] is not None and not (ecu and ecu.target):
        raise UserError(
            "--max-flash is for a microcontroller.",
            f"Give an --ecu with a target, such as {next(iter(PARTS))}.",
        )
    coverage, rate = (_share(form, key) for key in ("min_coverage", "alarm_rate"))
    if coverage is not None and not 0 < coverage <= 1:
        raise UserError(f"--min-coverage is a share above 0 and at most 1, not {coverage:g}.")
    if rate not in (None, *ALARM_RATES):
        raise UserError(f"Runs store alarms at the rates {_RATES}.", "`engine export` takes any other.")
    AlarmSetting.of(budget := limits["max_false_alarms"], rate)
    usual = Metric.CAUGHT if budget is not None and rate is None else Metric.AUC_PR
    return Question(
        dataset, host, tau, _threads(form, ecu), _choice(form, "mode", Mode.STREAM), coverage or 1.0,
        _choice(form, "rank_by", usual), rate, limits, ecu,
    )  # fmt: skip


def _share(form: QuestionForm, key: str) -> float | None:
    return parse_number(form[key], OPTIONS[key].flag, share=True) if form.get(key) else None


def _threads(form: QuestionForm, ecu: Ecu | None) -> int:
    written = form.get("threads", "").strip()
    if not written:
        return ecu.threads if ecu else 1
    if (threads := parse_whole(written, "The thread budget")) < 1:
        raise UserError(f"The thread budget must be at least 1, not {threads}.")
    if ecu and threads > ecu.threads:
        raise UserError(f"The thread budget is {threads}, but {ecu.name} has {ecu.threads}.")
    return threads


def _choice[Choice: StrEnum](form: QuestionForm, key: str, default: Choice) -> Choice:
    kind, written = type(default), form.get(key, "")
    try:
        return kind(written.lower().replace("-", "_")) if written else default
    except ValueError:
        raise UserError(
            f"{OPTIONS[key].flag} cannot be {written!r}.", f"Choose from {', '.join(kind)}."
        ) from None
