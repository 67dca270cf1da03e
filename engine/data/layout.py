"""Which files make up a source, found without reading them."""

import re
from collections import Counter
from dataclasses import dataclass, fields
from pathlib import Path

from engine.data.files import name_of, natural_order, suffix_of
from engine.data.formats import SUFFIXES
from engine.data.options import flag_of
from engine.data.source import ReadOptions, Source
from store.errors import UserError

SMAP_LABELS = "labeled_anomalies.csv"
_TSB_AD_NAME = re.compile(r"_tr_(\d+)_")
_PAPERWORK = re.compile(r"readme|licen[cs]e|notes?|changelog", re.IGNORECASE)


@dataclass(frozen=True)
class Files:
    """One entity's files. A `benchmark` fixes its own split and uses every column."""

    name: str
    test: Path
    train: tuple[Path, ...] = ()
    labels: Path | None = None
    train_rows: int | None = None
    benchmark: bool = False
    notes: tuple[str, ...] = ()


def existing(path: str, what: str = "") -> Path:
    found = Path(path)
    if not found.exists():
        raise UserError(f"{what}{found} does not exist.", "Check the path.")
    if what and not found.is_file():
        raise UserError(f"{what}{found} is not a file.", "Check the path.")
    if not found.is_file() and not found.is_dir():
        raise UserError(f"{found} is neither a file nor a folder.", "Save the recording to a file first.")
    return found


def refuse_options(options: ReadOptions, names: tuple[str, ...], reason: str) -> None:
    for option in fields(options):
        if option.name in names and getattr(options, option.name) != option.default:
            flag = flag_of(option.name)
            raise UserError(f"{flag} does not apply: {reason}.", f"Leave {flag} out.")


def _recordings(path: Path, others: set[Path]) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in path.iterdir()
        if file.is_file()
        and suffix_of(file) in SUFFIXES
        and not file.name.startswith((".", "~$"))
        and not _PAPERWORK.fullmatch(name_of(file))
        and file.resolve() not in others
    ]
    if not found:
        raise UserError(
            f"{path} holds no recording.", f"Give a folder with files ending in {' '.join(sorted(SUFFIXES))}."
        )
    return sorted(found, key=natural_order)


def _names(files: list[Path]) -> list[str]:
    uses = Counter(map(name_of, files))
    return [name_of(file) if uses[name_of(file)] == 1 else file.name for file in files]


def _paired(root: Path, options: ReadOptions) -> list[Files]:
    """train/ and test/ with a file per entity, as SMD and SMAP have them."""
    refuse_options(options, ("train", "split"), f"{root} has its own training files")
    tests = _recordings(root / "test", set())

    def partners(folder: str) -> list[Path]:
        by_name = {name_of(file): file for file in _recordings(root / folder, set())}
        for test in tests:
            if name_of(test) not in by_name:
                raise UserError(
                    f"{test} has no counterpart in {root / folder}.", "Add it, or remove the test file."
                )
        return [by_name[name_of(test)] for test in tests]

    shared = root / SMAP_LABELS if (root / SMAP_LABELS).is_file() else None
    labels = partners("test_label") if (root / "test_label").is_dir() else [shared] * len(tests)
    if labels[0]:
        refuse_options(options, ("label", "labels", "inject"), f"{root} has its own labels")
    return [
        Files(
            name,
            test,
            (train,),
            label or (Path(options.labels) if options.labels else None),
            benchmark=bool(label),
        )
        for name, test, train, label in zip(_names(tests), tests, partners("train"), labels, strict=True)
    ]


def _companions(options: ReadOptions) -> tuple[tuple[Path, ...], Path | None]:
    """The training files and the labels file that the options name."""
    labels = existing(options.labels, "--labels ") if options.labels else None
    for dbc in options.dbc:
        existing(dbc, "--dbc ")
    if options.train:
        refuse_options(options, ("split",), "--train gives the training data")
    if options.labels:
        refuse_options(options, ("label", "inject"), "--labels gives the labels")
    others = {labels.resolve()} if labels else set()
    return tuple(_recordings(existing(options.train), others)) if options.train else (), labels


def files_in_memory(name: str, options: ReadOptions) -> Files:
    """The test rows are in no file: their path only names them."""
    return Files(name, Path(name), *_companions(options))


def find_files(source: Source) -> list[Files]:
    root, options = existing(source.path), source.options
    train, labels = _companions(options)
    if (root / "train").is_dir() and (root / "test").is_dir():
        return _paired(root, options)
    others = {labels.resolve()} if labels else set()
    trained = {file.resolve() for file in train}
    if root.resolve() in trained or (options.train and Path(options.train).resolve() == root.resolve()):
        raise UserError(
            f"{root} would be both trained and tested on.", "Give --train another drive, or use --split."
        )
    tests = _recordings(root, others | trained)
    known = {*tests, *train, labels, *map(Path, options.dbc)}
    unread = sorted(file.name for file in root.glob("[!.]*") if file not in known)
    notes = (
        (f"Not read from {root.name}: {', '.join(unread[:20])}{', ...' * (len(unread) > 20)}.",)
        if unread
        else ()
    )
    found: list[Files] = []
    for name, test in zip(_names(tests), tests, strict=True):
        match = _TSB_AD_NAME.search(test.name)
        rows = int(match[1]) if match and not train and options.split is None else None
        found.append(Files(name, test, train, labels, rows, bool(match), () if found else notes))
    return found
