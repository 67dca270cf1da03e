"""Which files make up a source, found without reading them."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from engine.data.files import SUFFIXES, name_of, natural_order, storable, suffix_of
from engine.data.options import flag_of
from engine.data.source import DEMOS, IN_MEMORY, Fit, ReadOptions, Source
from store.errors import UserError

SMAP_LABELS = "labeled_anomalies.csv"
_TSB_AD_NAME = re.compile(r"_tr_(\d+)_")
# Folders of programs and of exported models hold files with a recording's ending.
_NO_DATA = {"__MACOSX", "__pycache__", "node_modules"}
_NO_DATA_SIGNS = ({"pyvenv.cfg"}, {"manifest.json", "vectors.npz"})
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


def paths_of(entities: Sequence[Files]) -> list[Path]:
    return list(dict.fromkeys(path for files in entities for path in (*files.train, files.test)))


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


def _walk(root: Path) -> Iterator[Path]:
    """The visible files at any depth. Links to folders are not followed, since they may form a loop."""
    for folder, folders, names in os.walk(root):
        if folder != str(root) and any(signs <= set(names) for signs in _NO_DATA_SIGNS):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _NO_DATA]
        yield from (Path(folder, name) for name in names if not name.startswith("."))


def _recordings(path: Path, others: set[Path]) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in _walk(path)
        if suffix_of(file) in SUFFIXES
        and file.is_file()
        and not file.name.startswith("~$")
        and not _PAPERWORK.fullmatch(name_of(file))
        and not (others and file.resolve() in others)
    ]
    if not found:
        raise UserError(
            f"{path} holds no recording.", f"Give a folder with files ending in {' '.join(sorted(SUFFIXES))}."
        )
    return sorted(found, key=natural_order)


def _within(root: Path, file: Path, name: str) -> str:
    return name if file == root else storable((file.parent.relative_to(root) / name).as_posix())


def _names(root: Path, files: list[Path]) -> list[str]:
    """A file in a subfolder is `folder/name`. Where two differ only in their endings, they keep them."""
    names = [_within(root, file, name_of(file)) for file in files]
    uses = Counter(names)
    return [
        name if uses[name] == 1 else _within(root, file, file.name)
        for file, name in zip(files, names, strict=True)
    ]


def _by_stem(root: Path, files: list[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for file in files:
        if (other := found.setdefault(_within(root, file, name_of(file)), file)) != file:
            raise UserError(f"{other} and {file} differ only in their endings.", "Remove or rename one.")
    return found


def _paired(root: Path, options: ReadOptions) -> list[Files]:
    """train/ and test/ with a file per entity, as SMD and SMAP have them."""
    fixed = ("train", "split", "fit") if options.fit is Fit.FLEET else ("train", "split")
    refuse_options(options, fixed, f"{root} has its own training files")
    tests = _recordings(root / "test", set())

    def partners(folder: str) -> list[Path]:
        home = root / folder
        by_name = _by_stem(home, _recordings(home, set()))
        wanted = {test: name for name, test in _by_stem(root / "test", tests).items()}
        if lone := [str(test) for test in tests if wanted[test] not in by_name]:
            raise UserError(
                f"{', '.join(lone)}: no counterpart in {home}.", "Add it, or remove the test file."
            )
        return [by_name[wanted[test]] for test in tests]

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
        for name, test, train, label in zip(
            _names(root / "test", tests), tests, partners("train"), labels, strict=True
        )
    ]


def _companions(options: ReadOptions) -> tuple[tuple[Path, ...], Path | None]:
    """The training files and the labels file that the options name."""
    labels = existing(options.labels, "--labels ") if options.labels else None
    for dbc in options.dbc:
        existing(dbc, "--dbc ")
    if options.train:
        refuse_options(options, ("split",), "--train gives the training data")
    if options.fit is Fit.FLEET:
        refuse_options(options, ("train", "split"), "--fit fleet gives whole recordings to each part")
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
    unread = sorted(_within(root, file, file.name) for file in _walk(root) if file not in known)
    notes = (
        (f"Not read from {root.name}: {', '.join(unread[:20])}{', ...' * (len(unread) > 20)}.",)
        if unread
        else ()
    )
    found: list[Files] = []
    for name, test in zip(_names(root, tests), tests, strict=True):
        match = _TSB_AD_NAME.search(test.name)
        rows = int(match[1]) if match and not train and options.split is None else None
        found.append(Files(name, test, train, labels, rows, bool(match), () if found else notes))
    return found


def source_files(source: Source) -> list[Path]:
    """Every file that is read."""
    if source.path in (*DEMOS, IN_MEMORY):
        return []
    paths = [
        path for files in find_files(source) for path in (*files.train, files.test, files.labels) if path
    ]
    return list(dict.fromkeys([*paths, *map(Path, source.options.dbc)]))


def recordings_in(source: Source) -> dict[str, Path]:
    """By name: a file, or every recording in a folder."""
    root = existing(source.path)
    files = _recordings(root, set())
    return dict(zip(_names(root, files), files, strict=True))
