"""Where the question as it was typed, and the theme, are kept between sittings."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from engine.selection.form import OPTIONS, QuestionForm


def _file(db: Path) -> Path:
    return user_state_path("ecolad") / f"{hashlib.sha256(os.fsencode(db)).hexdigest()[:16]}.json"


def recall(db: Path) -> tuple[QuestionForm, str]:
    """The last valid question about this store, and the theme."""
    try:
        saved = json.loads(_file(db).read_bytes())
        return {key: str(value) for key, value in saved["form"].items() if key in OPTIONS}, str(
            saved["theme"]
        )
    except OSError, ValueError, TypeError, KeyError, AttributeError:
        return {}, ""


def remember(db: Path, form: QuestionForm, theme: str) -> None:
    # A read-only home costs the user this convenience, and nothing else.
    with suppress(OSError):
        _file(db).parent.mkdir(parents=True, exist_ok=True)
        _file(db).write_text(json.dumps({"form": dict(form), "theme": theme}))
