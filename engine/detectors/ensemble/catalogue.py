"""An ensemble's registry entry, which is made from its members' own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from engine.detectors.spec import Detector, Param, Runtime, smooth
from store.errors import UserError

JOIN = "+"
_MOST_MEMBERS = 8


def ensemble_of(members: Sequence[Detector]) -> Detector:
    names = [member.name for member in members]
    name = JOIN.join(names)
    if len(set(names)) < len(names) or len(names) > _MOST_MEMBERS:
        raise UserError(f"Cannot combine {name}.", f"Name 2 to {_MOST_MEMBERS} detectors, each once.")
    for member in members:
        if Runtime.ONNX not in member.runtimes:
            raise UserError(
                f"{member.name} has no ONNX graph, so it cannot be in an ensemble.", "Run it alone."
            )
    shared = (Runtime.ONNX, Runtime.ONNX_INT8)
    return Detector(
        name,
        f"The sum of {' and '.join(names)}, on one scale",
        "engine.detectors.ensemble.combine",
        (*(param for member in members for param in _named_after(member)), smooth()),
        tuple(runtime for runtime in shared if any(runtime in member.runtimes for member in members)),
        cost=sum(member.cost for member in members),
        min_signals=max(member.min_signals for member in members),
        serial=all(member.serial for member in members),
        members=tuple(members),
    )


def _named_after(member: Detector) -> Iterator[Param]:
    """The sum is smoothed, and not its terms."""
    names = {param.name: f"{member.name}.{param.name}" for param in member.params if param.name != "smooth"}

    def renamed(name: str | None) -> str | None:
        return names.get(name or "", name)

    for param in member.params:
        if param.name in names:
            yield replace(
                param,
                name=names[param.name],
                multiple_of=renamed(param.multiple_of),
                below=renamed(param.below),
                at_most=renamed(param.at_most),
            )
