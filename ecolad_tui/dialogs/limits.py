"""The limits of the question, other than speed."""

from ecolad_tui.dialogs.form import Form, FormField
from ecolad_tui.fields import LIMITS
from engine.results.profiles import ecu_of
from engine.selection.form import QuestionForm, parse_question
from engine.selection.question import Metric

_METRICS = {"": "AUC-PR, or faults caught under a budget"} | {metric.value: metric.label for metric in Metric}


def limits_form(form: QuestionForm) -> Form:
    fields = [
        FormField(
            each.key,
            each.title,
            form.get(each.key, ""),
            each.help,
            _METRICS if each.key == "rank_by" else None,
        )
        for each in LIMITS
    ]
    return Form("Limits", fields, "Apply", lambda typed: parse_question(typed, ecu_of(form)))
