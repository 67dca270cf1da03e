"""Reads and writes ECU profiles."""

import json
from pathlib import Path

import msgspec

from engine.data.files import open_text
from engine.selection.ecu import PARTS, Ecu
from engine.selection.form import QuestionForm
from store.errors import UserError


def ecu_of(form: QuestionForm) -> Ecu | None:
    return load_ecu(form["ecu"]) if form.get("ecu") else None


def is_part(name: str | Path) -> bool:
    return str(name).lower() in PARTS and not Path(name).is_file()


def load_ecu(path: str | Path) -> Ecu:
    """A file, or one of the named parts."""
    if is_part(path):
        return PARTS[str(path).lower()]
    try:
        with open_text(Path(path)) as profile:
            ecu = msgspec.toml.decode(profile.read(), type=Ecu)
    except OSError as error:
        remedy = f"Give a TOML file, or one of {', '.join(PARTS)}."
        raise UserError(f"Cannot read the ECU profile {path}: {error.strerror}.", remedy) from error
    except msgspec.DecodeError as error:
        keys = ", ".join(Ecu.__struct_fields__)
        raise UserError(f"The ECU profile {path} is wrong: {error}.", f"Its keys are {keys}.") from error
    try:
        ecu.check()
    except UserError as error:
        raise UserError(f"The ECU profile {path} cannot be used: {error.problem}", error.remedy) from error
    return ecu if ecu.name else msgspec.structs.replace(ecu, name=Path(path).stem)


def as_toml(ecu: Ecu, remark: str) -> str:
    def written(value: object) -> str:
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")

    fields = msgspec.to_builtins(ecu)
    detectors = fields.pop("detectors", {})
    lines = [f"# {written(remark)[1:-1]}", *(f"{key} = {written(value)}" for key, value in fields.items())]
    for detector, slowdown in detectors.items():
        lines += [
            "",
            f"[detectors.{written(detector)}]",
            *(f"{key} = {value}" for key, value in slowdown.items()),
        ]
    return "\n".join(lines) + "\n"
