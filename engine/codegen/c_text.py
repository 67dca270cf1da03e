"""Numbers, tables, names and comments as C, and the templates."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import Any

import jinja2
import numpy as np

from engine.codegen.ir import FLOAT, Array

_SPECIAL = {"inf": "FLOAT_INF", "-inf": "-FLOAT_INF", "nan": "FLOAT_NAN"}
_COMMENT_BREAKERS = re.compile(r"\*(?=/)|/(?=\*)|\?(?=\?)|\\")
_CALL = re.compile(r"\b([A-Za-z_]\w*)\(|\b(FLOAT_INF|FLOAT_NAN)\b")
_DEFINED = re.compile(r"^(?:static inline \w+|#define) (\w+)", re.MULTILINE)


def c_type(dtype: np.dtype[Any]) -> str:
    return "float" if dtype == FLOAT else f"{dtype.name}_t"


def c_number(value: float, integer: bool = False) -> str:
    if integer:
        return str(max(-(2**31) + 1, min(int(value), 2**31 - 1)))
    with np.errstate(over="ignore"):
        written = str(np.float32(value))
    return _SPECIAL.get(written) or f"{written}f"


def c_list(values: Array) -> str:
    """The inside of an initialiser, in lines."""
    if values.dtype.kind == "f":
        items, per_line = [_SPECIAL.get(each) or f"{each}f" for each in map(str, values.ravel())], 7
    else:
        items, per_line = list(map(str, values.ravel().tolist())), 8 if values.itemsize > 2 else 16
    return ",\n".join("  " + ", ".join(items[at : at + per_line]) for at in range(0, len(items), per_line))


def c_comment(text: object) -> str:
    """On one line, and with nothing that could end the comment or turn the text around."""
    printable = "".join(char if char.isprintable() else " " for char in str(text))
    return _COMMENT_BREAKERS.sub(lambda found: f"{found[0]} " if found[0] != "\\" else "\u2216", printable)


def c_names(texts: Iterable[str]) -> list[str]:
    """The capitals and digits of each text, told apart by numbers where they would be equal."""
    names: dict[str, None] = {}
    for at, text in enumerate(texts):
        plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
        name = "_".join(re.findall("[A-Z0-9]+", plain.upper()))[:28].rstrip("_") or str(at)
        while name in names:
            name += f"_{at}"
        names[name] = None
    return list(names)


def render(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.jinja").render(**values)


def functions_for(code: str) -> str:
    """Those of `functions.c` that the code calls, and what they call. Compilers warn of any other."""
    blocks = render("functions.c").split("\n\n")
    wanted, chosen = _calls(code), []
    for block in reversed(blocks):
        if wanted.intersection(_DEFINED.findall(block)):
            wanted |= _calls(block)
            chosen.append(block.strip())
    return "\n\n".join(reversed(chosen))


def _calls(code: str) -> set[str]:
    return {one or other for one, other in _CALL.findall(code)}


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("engine.codegen"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"comment": c_comment, "number": c_number, "list_of": c_list}
    return environment
