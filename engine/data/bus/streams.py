"""Sorts a log's frames into a stream per message, with long and contained messages taken out of theirs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from engine.data.bus.database import Database, Definition
from engine.data.bus.frames import EXTENDED, ID_MASK, Bytes, Frames, stacked
from engine.data.bus.j1939 import PRIORITY
from engine.data.bus.signals import claimed
from engine.data.bus.transport import Reassembled, is_j1939_transport, iso_messages, j1939_messages
from engine.data.samples import Seconds
from engine.text import count

Lengths = NDArray[np.uint16]


@dataclass(eq=False)
class Stream:
    """The payloads of one message on one bus, cut or padded to the message's length.

    Those that were `reassembled` have no fixed length, and may have been added out of order.
    """

    definition: Definition
    bus: int
    frame_id: int
    reassembled: bool = False
    pieces: list[tuple[Seconds, Lengths, Bytes]] = field(default_factory=list)

    def add(self, times: Seconds, lengths: NDArray[np.int64], data: Bytes) -> None:
        size = self.definition.message.length
        self.pieces.append((times, np.minimum(lengths, size).astype(np.uint16), data[:, :size].copy()))

    def add_whole(self, messages: Reassembled) -> None:
        self.add(np.array(messages.times), *stacked(messages.payloads))

    def take(self) -> tuple[Seconds, Lengths, Bytes]:
        """Empties the stream, so that its frames are not kept beside their signals."""
        (times, lengths, pieces), self.pieces = zip(*self.pieces, strict=True), []
        size = self.definition.message.length
        padded = [
            one if one.shape[1] == size else np.pad(one, ((0, 0), (0, size - one.shape[1]))) for one in pieces
        ]
        return np.concatenate(times), np.concatenate(lengths), np.concatenate(padded)

    @property
    def longest(self) -> int:
        return max(int(lengths.max()) for _, lengths, _ in self.pieces)

    def payloads(self, start: int = 0) -> Iterator[tuple[float, bytes]]:
        for times, lengths, data in self.pieces:
            for time, length, row in zip(times.tolist(), lengths.tolist(), data, strict=True):
                yield time, row[start:length].tobytes()


class Log:
    """`tick` is the least step of the log's clock."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.streams: dict[tuple[Definition, int, int], Stream] = {}
        self.unknown: Counter[int] = Counter()
        self.notes: list[str] = []
        self.frames = self.skipped = 0
        self.origin: float | None = None
        self.tick = np.inf
        self._transport: list[tuple[float, int, int, bytes]] = []

    def _stream(self, bus: int, frame_id: int, transported: bool = False) -> Stream | None:
        if not (definitions := self.database.find(frame_id, transported)):
            return None
        # A J1939 sender may change a message's priority.
        key = definitions[0], bus, frame_id & ~PRIORITY if frame_id & EXTENDED else frame_id
        return self.streams.setdefault(key, Stream(definitions[0], bus, frame_id))

    def take(self, frames: Frames) -> None:
        timed = np.flatnonzero(np.isfinite(frames.times))
        self.frames += len(timed)
        self.skipped += frames.skipped + len(frames.ids) - len(timed)
        self.origin = frames.origin
        steps = np.abs(np.diff(frames.times[timed]))
        self.tick = float(steps[steps > 0].min(initial=self.tick))
        keys = frames.buses << 32 | frames.ids
        order, carrying = timed[np.argsort(keys[timed], kind="stable")], []
        for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else ():
            bus, frame_id = divmod(int(keys[rows[0]]), 1 << 32)
            if carries := self.database.has_extended and is_j1939_transport(frame_id):
                carrying += rows.tolist()
            if stream := self._stream(bus, frame_id):
                stream.add(frames.times[rows], frames.lengths[rows], frames.data[rows])
            elif not carries:
                self.unknown[frame_id] += len(rows)
        self._transport += (
            (
                float(frames.times[at]),
                int(frames.buses[at]),
                int(frames.ids[at]),
                frames.data[at, : frames.lengths[at]].tobytes(),
            )
            for at in sorted(carrying)
        )

    def _reassemble_j1939(self) -> None:
        messages, begun = j1939_messages(self._transport)
        self._transport, undefined = [], 0
        for (bus, frame_id), found in messages.items():
            if stream := self._stream(bus, frame_id, transported=True):
                stream.reassembled = True
                stream.add_whole(found)
            else:
                undefined += len(found.times)
        if begun:
            finished = sum(len(found.times) for found in messages.values())
            lacking = f"; no DBC defines {undefined:,} of them" if undefined else ""
            self.notes.append(f"Reassembled {finished:,} of {count(begun, 'J1939 transfer')}{lacking}.")

    def _reassembled_iso(self, stream: Stream) -> Stream:
        """A message that is longer than all its frames came by ISO-TP, if they follow that protocol."""
        message = stream.definition.message
        if stream.reassembled or message.length <= max(stream.longest, 8):
            return stream
        # With extended addressing, each frame starts with the receiver's address.
        for start in (0, 1):
            found, begun, finished = iso_messages(stream.payloads(start))
            if 2 * finished >= begun > 0:
                break
        else:
            return stream
        # Some DBCs count the length as the first byte, which their multiplexer then shows.
        forms = [found.payloads, [bytes([len(payload) % 256]) + payload for payload in found.payloads]]
        streams = [replace(stream, reassembled=True, pieces=[]) for _ in forms]
        for one, payloads in zip(streams, forms, strict=True):
            one.add_whole(Reassembled(found.times, payloads))
        self.notes.append(f"Reassembled {finished:,} of {count(begun, 'ISO-TP transfer')} of {message.name}.")
        return max(streams, key=lambda one: int(claimed(message, replace(one).take()[2]).sum()))

    def _contained(self, container: Stream) -> list[Stream]:
        """An AUTOSAR container holds any of its messages, each behind a header."""
        from cantools.database.errors import DecodeError

        message, lost = container.definition.message, 0
        found = {id(inner): (inner, Reassembled()) for inner in message.contained_messages or ()}
        for time, payload in container.payloads():
            try:
                for inner, data in message.unpack_container(payload):
                    if not isinstance(inner, int):
                        found[id(inner)][1].add(time, data)
                    else:
                        lost += inner != 0  # Zeros are padding.
            except DecodeError:
                lost += 1
        if lost:
            self.notes.append(f"{message.name} contains {count(lost, 'message')} undefined or cut short.")
        streams = []
        for inner, whole in found.values():
            if whole.times:
                streams.append(
                    replace(container, definition=replace(container.definition, message=inner), pieces=[])
                )
                streams[-1].add_whole(whole)
        return streams

    def finish(self) -> list[Stream]:
        """The streams in the order of the DBC files."""
        self._reassemble_j1939()
        places = {definition: place for place, definition in enumerate(self.database.definitions)}
        streams = []
        for stream in sorted(
            self.streams.values(), key=lambda one: (places[one.definition], one.bus, one.frame_id & ID_MASK)
        ):
            is_container = stream.definition.message.is_container
            streams += self._contained(stream) if is_container else [self._reassembled_iso(stream)]
        self.streams = {}
        return streams
