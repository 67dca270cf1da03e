"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from engine.data.names import is_unit
from engine.data.tables.table import Column, Table
from store.errors import UserError

MISSING = frozenset(
    (
        "",
        "-",
        "--",
        "---",
        "–",
        "—",
        "?",
        ".",
        "na",
        "n/a",
        "n.a.",
        "nan",
        "-nan",
        "nat",
        "null",
        "none",
        "nil",
    )
) | {"<na>", "#n/a", "#na", "#nv", "\\n", "no data", "nodata", "#div/0!", "#value!", "#num!"}
# SAP and others write the minus last, and accountants write brackets.
_NEGATIVE = re.compile(r"(\d[\d.,]*)-|\((\d[\d.,]*)\)")
FLAGS = {
    **dict.fromkeys(("true", "yes", "on", "wahr", "ja", "vrai"), 1.0),
    **dict.fromkeys(("false", "no", "off", "falsch", "nein", "faux"), 0.0),
}
_NUMBER = re.compile(r"([-+]?(?:\d[\d.,]*|[.,]\d+))([eE][-+]?\d+)? ?(\D.{0,8})?")
_PLAIN = re.compile(r"-?\d+(?:\.\d+)?")
_SPACED_THOUSANDS = re.compile(r"[-+]?\d{1,3}(?:[ '’]\d{3})+(?!\d)")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SPECIAL = re.compile(r"[-+]?(?:inf|infinity|∞)|0x[0-9a-f]{1,16}", re.IGNORECASE)
_WELL_FORMED = {
    mark: re.compile(rf"[-+]?(?:\d*|[1-9]\d{{0,2}}(?:\{other}\d{{3}})+)(?:\{mark}\d*)?")
    for mark, other in (".,", ",.")
}
_TIDY = str.maketrans(
    {"−": "-", "–": "-", "\uff0d": "-", "\uff0e": ".", "\xa0": " ", "\u202f": " ", "\u2009": " "}
)


def _pieces(text: str) -> tuple[str, str, str] | None:
    """The digits, the exponent and the unit of a number."""
    text = text.translate(_TIDY).removeprefix("'")
    if negative := _NEGATIVE.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    if spaced := _SPACED_THOUSANDS.match(text):
        text = re.sub(r"[ '’]", "", spaced[0]) + text[spaced.end() :]
    match = _NUMBER.fullmatch(text)
    if not match or (match[3] and (not is_unit(match[3]) or re.search(r"\d\d|/\d|^-$", match[3]))):
        return None
    if not any(form.fullmatch(match[1]) for form in _WELL_FORMED.values()):
        return None
    return match[1], match[2] or "", match[3] or ""


def is_number(text: str) -> bool:
    return bool(_PLAIN.fullmatch(text) or _pieces(text) or _SPECIAL.fullmatch(text))


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The marks that these numbers prove to be decimal. `1,234` proves nothing."""
    marks: set[str] = set()
    for text in texts:
        if text.isdigit() or ("." in marks and "," not in text and text.count(".") < 2):
            continue  # It can prove nothing new, and nearly all are such.
        if (pieces := _pieces(text)) and (pieces[1] or not _EITHER.fullmatch(pieces[0])):
            fitting = [mark for mark, form in _WELL_FORMED.items() if form.fullmatch(pieces[0])]
            marks.update(fitting if len(fitting) == 1 else ())
    return marks


def read_numbers(
    table: Table, column: Column, vocabulary: Mapping[str, float]
) -> tuple[NDArray[np.float64], str] | None:
    """The column's values and the unit written after them, or None if it is mostly text."""
    if not column.is_text:
        return column.cells, ""
    texts, places = column.distinct()
    marks = decimal_marks(texts)
    mark = marks.pop() if len(marks) == 1 else table.decimal
    values = np.full(len(texts), np.nan)
    faults: dict[int, str] = {}
    is_word = np.zeros(len(texts), dtype=np.bool_)
    unit: str | None = None
    # A single whole number written like that is more likely a slip or a remark.
    odd = [text for text in texts if text[-1:] in "-)" and _NEGATIVE.fullmatch(text)]
    slip = odd[0] if len(odd) == 1 and odd[0].strip("(-)").isdigit() else None
    for index, text in enumerate(texts):
        if (lower := text.lower()) in vocabulary:
            values[index] = vocabulary[lower]
        elif _SPECIAL.fullmatch(text):
            values[index] = int(text, 16) if "x" in lower else np.inf
        elif text != slip and (pieces := _pieces(text)):
            digits, exponent, suffix = pieces
            unit = suffix if unit is None else unit
            if suffix != unit:
                faults[index] = f"but other cells {f'are in {unit}' if unit else 'have no unit'}"
            elif not mark and not digits.lstrip("+-").isdigit():
                faults[index] = "and nothing shows whether that mark is decimal or groups thousands"
            elif not _WELL_FORMED[mark or "."].fullmatch(digits):
                faults[index] = f"but the decimal mark of other cells is '{mark}'"
            else:
                plain = digits.replace("." if mark == "," else ",", "").replace(",", ".")
                values[index] = float(plain + exponent)
        elif lower not in MISSING:
            faults[index], is_word[index] = "which is not a number", True
    if is_word[places].sum() > np.isfinite(values[places]).sum():
        return None
    if faults:
        index, fault = next(iter(faults.items()))
        raise UserError(
            f"{table.cell(column, int(np.argmax(places == index)))}, {fault}.",
            f"Write plain numbers such as 1234.5, empty the cell, or add --exclude '{column.name}'.",
        )
    return values[places], unit or ""
