"""Writes a stage as the body of a C function."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from engine.codegen.blocking import WIDE, blocked, streamed_weights
from engine.codegen.bounds import COMPARISONS
from engine.codegen.c_text import c_number, c_type
from engine.codegen.ir import FLOAT, INT, Access, Buffer, Expr, Stage, walk
from engine.codegen.nests import Axis, Nest, nest_of

Pointer = tuple[Buffer, int]
"""A buffer, and how far each step of a loop moves on in it."""

_FORMS = {op: f"{{}} {op} {{}}" for op in ("+", "-", "*", "/", *COMPARISONS)}
_FORMS |= {"?": "{} ? {} : {}", "negative": "-{}", "(float)": "(float){}", "(int32_t)": "(int32_t){}"}
_STARTS = {"sum": 0.0, "highest": -float("inf"), "lowest": float("inf")}
_LONGEST = 64


@dataclass(frozen=True, eq=False)
class _Value:
    """A piece of C, with a `{}` for each argument. A `loose` one needs brackets as an operand."""

    form: str
    args: tuple[_Value, ...] = ()
    integer: bool = False
    loose: bool = False
    place: _Value | None = None
    """Where it is stored, if it is."""
    statement: bool = False


class Kernel:
    """`pointers` are the function's parameters by name, of which it writes to those that are `written`."""

    def __init__(self, stage: Stage) -> None:
        self.pointers: dict[Pointer, str] = {}
        self.written = {access.buffer for access in stage.accesses("store")}
        parts = [list(_Writer(self, nest).lines()) for nest in blocked(nest_of(stage))]
        if len(parts) > 1:
            parts = [part if part[0].startswith("for") else list(_within(["{"], part)) for part in parts]
        self.body = "\n".join(f"  {line}" for part in parts for line in part)

    def name(self, buffer: Buffer, advance: int) -> str:
        if (buffer, advance) not in self.pointers:
            letter = "y" if buffer in self.written else "x" if buffer.values is None else "w"
            count = sum(name.startswith(letter) for name in self.pointers.values())
            self.pointers[buffer, advance] = f"{letter}{count}"
        return self.pointers[buffer, advance]


def _within(heads: Sequence[str], lines: Sequence[str]) -> Iterator[str]:
    yield from (f"{'  ' * depth}{head}" for depth, head in enumerate(heads))
    yield from (f"{'  ' * len(heads)}{line}" for line in lines)
    yield from (f"{'  ' * depth}}}" for depth in reversed(range(len(heads))))


class _Writer:
    def __init__(self, kernel: Kernel, nest: Nest) -> None:
        self.kernel, self.nest = kernel, nest
        self.names = {axis: f"{'k' if axis.reduced else 'i'}{at}" for at, axis in enumerate(nest.axes)}
        self._values: dict[tuple[object, ...], _Value] = {}
        self._cursors: dict[str, str] = {}
        self._temporaries = 0

    def lines(self) -> Iterator[str]:
        nest = self.nest
        outer = [axis for axis in nest.axes if not (axis.reduced or axis.unrolled)]
        block = [axis for axis in nest.axes if axis.unrolled and not axis.reduced]
        if reduction := nest.reduction:
            lines = list(self._reduction(reduction, block))
        else:
            lines = self._statements([("", self._value(nest.root, point, {})) for point in _points(block)])
        return _within(self._heads(outer), lines)

    def _heads(self, axes: Sequence[Axis]) -> list[str]:
        return [
            "for (int32_t {0} = 0; {0} < {1}; {0}++) {{".format(self.names[axis], axis.size) for axis in axes
        ]

    def _reduction(self, reduction: Expr, block: list[Axis]) -> Iterator[str]:
        kind, points = c_type(INT if reduction.integer else FLOAT), _points(block)
        sums = [f"s{at}" for at in range(len(points))]
        start = _STARTS[reduction.op]
        first = c_number(max(-(2**31), min(start, 2**31)) if reduction.integer else start, reduction.integer)
        for at in range(0, len(sums), 8):
            yield f"{kind} {', '.join(f'{name} = {first}' for name in sums[at : at + 8])};"
        steps = _points([axis for axis in self.nest.axes if axis.reduced and axis.unrolled])
        updates = [
            (name, self._update(reduction, name, step | point))
            for step in steps
            for name, point in zip(sums, points, strict=True)
        ]
        if (
            len(block) == 1
            and (shared := streamed_weights(reduction.args[0], block[0]))
            and reduction.op == "sum"
        ):
            updates = [
                each
                for at in range(0, len(updates), len(sums))
                for each in _grouped(updates[at : at + len(sums)], shared[0] is reduction.args[0].args[1])
            ]
        loops = [axis for axis in self.nest.axes if axis.reduced and not axis.unrolled]
        yield from _within(self._heads(loops), self._statements(updates))
        result, place, stride = "s0", list[str](), 1
        if block:
            yield f"const {kind} sums[] = {{{', '.join(sums)}}};"
            for axis in reversed(block):
                place, stride = [_term(self.names[axis], stride), *place], stride * axis.size
            result = f"sums[{' + '.join(place)}]"
        finished = self._value(self.nest.root, {}, {reduction: _Value(result, (), reduction.integer)})
        yield from _within(self._heads(block), self._statements([("", finished)]))

    def _update(self, reduction: Expr, name: str, point: dict[Axis, int]) -> _Value:
        term, made = reduction.args[0], dict[Expr, _Value]()
        if reduction.op == "sum" and term.op == "*" and not term.integer:
            return _Value(
                f"mul_add({{}}, {{}}, {name})", tuple(self._value(arg, point, made) for arg in term.args)
            )
        value = self._value(term, point, made)
        if reduction.op == "sum":
            return _Value(f"{name} + {{}}", (value,), loose=True)
        function = ("larger" if reduction.op == "highest" else "smaller") + "_int" * term.integer
        return _Value(f"{function}({{}}, {name})", (value,))

    def _value(self, root: Expr, point: dict[Axis, int], made: dict[Expr, _Value]) -> _Value:
        """At this point of the unrolled axes. Equal pieces are one value, and so are worked out once."""
        for node in walk(root, into_reductions=False):
            if node not in made:
                made[node] = self._piece(node, tuple(made[arg] for arg in node.args), point)
        return made[root]

    def _piece(self, node: Expr, args: tuple[_Value, ...], point: dict[Axis, int]) -> _Value:
        if isinstance(node, Access):
            return self._access(node, args, point)
        if node.op == "number":
            return self._once(c_number(node.number, node.integer), (), node.integer, node.number < 0)
        if node.op == "(int32_t)" and args[0].form == _FORMS["(float)"]:
            return args[0].args[0]
        op = node.op
        if op == "clipped" and node.args[1].number == -node.args[2].number < 0:
            op, args = "clamp_abs", (args[0], args[2])
        if op == "*" and node.integer and (tests := [each for each in args if _is_test(each)]):
            op, args = "?", (tests[0], args[args[0] is tests[0]], self._once("0", (), True))
        return self._once(
            _FORMS.get(op) or f"{op}({', '.join(['{}'] * len(args))})", args, node.integer, op in _FORMS
        )

    def _once(self, *fields: object) -> _Value:
        return self._values.setdefault(fields, _Value(*fields))  # type: ignore[arg-type]

    def _access(self, access: Access, args: tuple[_Value, ...], point: dict[Axis, int]) -> _Value:
        buffer, moving = self.nest.buffers.get(access, access.buffer), self.nest.axes
        strides = [(axis, axis.strides[access]) for axis in moving if access in axis.strides]
        terms = [_term(self.names[axis], stride) for axis, stride in strides if axis not in point]
        fixed = self.nest.starts[access] + sum(point.get(axis, 0) * stride for axis, stride in strides)
        name, stored = self.kernel.name(buffer, access.advance), access.op == "store"
        shift = args[stored:]
        if point and terms:
            # The lowest offset goes into the cursor, which then never points outside its buffer.
            lowest = self.nest.starts[access] + sum(
                (a.size - 1) * min(0, s) for a, s in strides if a in point
            )
            constant = "" if buffer in self.kernel.written else "const "
            start = f"{name} + ({_sum([*terms, str(lowest)])})"
            declared = f"{constant}{c_type(buffer.dtype)} *const {{}} = {start};"
            name = self._cursors.setdefault(declared, f"p{len(self._cursors)}")
            terms, fixed = [], fixed - lowest
        place = self._once(
            f"{name}[{_sum([*terms, *['{}'] * len(shift), str(fixed)])}]", shift, access.integer
        )
        if not stored:
            return place
        cast = f"({c_type(buffer.dtype)})" if buffer.dtype.itemsize < 4 else ""
        return self._once(cast + "{}", args[:1], access.integer, True, place)

    def _statements(self, assignments: Sequence[tuple[str, _Value]]) -> list[str]:
        """Each value is assigned to its name, or else only stored. What is used twice gets a name."""
        uses, waiting = Counter[_Value](), [value for _, value in assignments]
        while waiting:
            uses[value := waiting.pop()] += 1
            waiting += [*value.args, *(value.place.args if value.place else ())] if uses[value] == 1 else []
        lines = [declared.format(name) for declared, name in self._cursors.items()]
        names: dict[_Value, str] = {}

        def text(value: _Value, bracket: bool = False, last: bool = False) -> str:
            if value in names:
                return names[value]
            plain = value.form == "{}" or not (value.loose or "[" in value.form)
            written = value.form.format(*(text(arg, not plain) for arg in value.args))
            shared = uses[value] > 1 and (value.args or "[" in written)
            if not last and (shared or value.place or len(written) > _LONGEST):
                names[value], self._temporaries = f"v{self._temporaries}", self._temporaries + 1
                lines.append(f"const {c_type(INT if value.integer else FLOAT)} {names[value]} = {written};")
            if value.place:
                target = value.place.form.format(*(text(arg, True) for arg in value.place.args))
                lines.append(f"{target} = {written if last or value.form != '{}' else names[value]};")
            return names.get(value) or (f"({written})" if bracket and value.loose else written)

        for name, value in assignments:
            written = text(value, last=True)
            lines += [f"{name} = {written};"] if name else [f"{written};"] * value.statement
        self._cursors.clear()
        self._values.clear()
        return lines


def _grouped(updates: list[tuple[str, _Value]], swapped: bool) -> Iterator[tuple[str, _Value]]:
    """Products of one value with weights that lie side by side."""
    for at in range(0, len(updates), WIDE):
        group = updates[at : at + WIDE]
        value, weight = group[0][1].args[:: -1 if swapped else 1]
        call = f"MUL_ADD_{len(group)}({{}}, &{weight.form}, {', '.join(name for name, _ in group)})"
        yield from [("", _Value(call, (value,), statement=True))] if len(group) > 2 else group


def _is_test(value: _Value) -> bool:
    return value.form in [_FORMS[op] for op in COMPARISONS]


def _points(axes: Sequence[Axis]) -> list[dict[Axis, int]]:
    return [dict(zip(axes, each, strict=True)) for each in product(*(range(axis.size) for axis in axes))]


def _term(name: str, stride: int) -> str:
    return name if stride == 1 else f"{stride} * {name}"


def _sum(terms: Sequence[str]) -> str:
    return " + ".join(term for term in terms if term != "0").replace("+ -", "- ") or "0"
