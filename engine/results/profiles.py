"""Reads an ECU profile."""

from pathlib import Path

import msgspec

from engine.data.files import open_text
from engine.selection.ecu import Ecu
from engine.selection.form import QuestionForm
from store.errors import UserError


def ecu_of(form: QuestionForm) -> Ecu | None:
    return load_ecu(form["ecu"]) if form.get("ecu") else None


def load_ecu(path: str | Path) -> Ecu:
    try:
        with open_text(Path(path)) as profile:
            ecu = msgspec.toml.decode(profile.read(), type=Ecu)
    except OSError as error:
        raise UserError(f"Cannot read the ECU profile {path}: {error.strerror}.") from error
    except msgspec.DecodeError as error:
        keys = ", ".join(Ecu.__struct_fields__)
        raise UserError(f"The ECU profile {path} is wrong: {error}.", f"Its keys are {keys}.") from error
    for key, parsed in (("memory", "memory_bytes"), ("retrain_period", "retrain_s")):
        try:
            getattr(ecu, parsed)
        except UserError as error:
            raise UserError(f"The key {key} of the ECU profile {path} is wrong: {error}") from error
    return ecu if ecu.name else msgspec.structs.replace(ecu, name=Path(path).stem)
