"""The question as the user typed it, and where it is remembered between sittings."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from platformdirs import user_state_path


@dataclass(frozen=True)
class Asked:
    """An empty field means the default. `ecu` is the path of a profile."""

    dataset: str = ""
    host: str = ""
    tau: str = "500"
    threads: str = "1"
    mode: str = "stream"
    ecu: str = ""
    max_memory: str = ""
    max_delay: str = ""
    max_false_alarms: str = ""
    min_coverage: str = ""
    alarm_rate: str = ""
    rank_by: str = ""


def _file(db: Path) -> Path:
    return user_state_path("ecolad") / f"{hashlib.sha256(os.fsencode(db)).hexdigest()[:16]}.json"


def recall(db: Path) -> tuple[Asked, str]:
    """The last valid question about this store, and the theme."""
    try:
        saved = json.loads(_file(db).read_bytes())
        return Asked(**{name: str(value) for name, value in saved["asked"].items()}), str(saved["theme"])
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return Asked(), ""


def remember(db: Path, asked: Asked, theme: str) -> None:
    # A read-only home costs the user this convenience, and nothing else.
    with suppress(OSError):
        _file(db).parent.mkdir(parents=True, exist_ok=True)
        _file(db).write_text(json.dumps({"asked": asdict(asked), "theme": theme}))
