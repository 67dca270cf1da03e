"""Says once what many recordings have to say."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

# A figure with its unit or noun, and the examples that end some notes.
_PARTICULARS = re.compile(
    r"(?<![\w.'])\d[\d,.]*%?(?: (?:held )?[^\W\d]+)?|(?:; most in|, until|, such as) .*"
)


@dataclass(frozen=True)
class SharedNote:
    """What `entities` say, if with other figures. `text` is the first one's, and `alike` if it is all's."""

    text: str
    entities: tuple[str, ...]
    alike: bool


def shared(notes: Mapping[str, Sequence[str]]) -> list[SharedNote]:
    """Each kind of note once, the most widely shared first."""
    kinds: dict[tuple[str, int], dict[str, str]] = {}
    for name, own in notes.items():
        seen: Counter[str] = Counter()
        for note in own:
            kind = _PARTICULARS.sub("", note)
            kinds.setdefault((kind, seen[kind]), {})[name] = note
            seen[kind] += 1
    found = [
        SharedNote(next(iter(said.values())), tuple(said), len(set(said.values())) == 1)
        for said in kinds.values()
    ]
    return sorted(found, key=lambda note: -len(note.entities))
