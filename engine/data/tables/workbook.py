"""Spreadsheets, as the text that their sheet would be saved as."""

import csv
import io
from pathlib import Path

from engine.data.files import open_binary
from engine.data.tables.lines import Text
from store.errors import UserError

# A sheet beside the largest is a cover, a legend or a summary unless it has this many rows and this share.
_LONG_SHEET, _RIVAL_SHARE = 50, 0.1


def _cell(value: object) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value).replace("\n", " ")


def read_sheet(path: Path) -> Text:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        with open_binary(path) as file, CalamineWorkbook.from_filelike(file) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except CalamineError as error:
        raise UserError(
            f"{path} is an archive, or a workbook that is damaged or locked.",
            "Unpack it, or save the sheet again.",
        ) from error
    if not (sheets := sorted((sheet for sheet in sheets if sheet.height), key=lambda sheet: -sheet.height)):
        raise UserError(f"{path} is empty.", "Copy or export it again.")
    largest, *others = sheets
    if others and others[0].height >= max(_LONG_SHEET, _RIVAL_SHARE * largest.height):
        raise UserError(
            f"{path} has data on several sheets: '{largest.name}' and '{others[0].name}'.",
            "Save each as a file of its own.",
        )
    buffer = io.StringIO()
    rows = largest.to_python(skip_empty_area=False)
    csv.writer(buffer, delimiter="\t", lineterminator="\n").writerows(map(_cell, row) for row in rows)
    text, unread = buffer.getvalue(), ", ".join(f"'{sheet.name}'" for sheet in others)
    notes = (f"Read the longest sheet, '{largest.name}', and not {unread}.",) if others else ()
    return Text(path, lambda: io.StringIO(text), "\t", notes)
