"""The messages of ROS 1 bags, ROS 2 bags and MCAP files.

rosbags reads them through the index at their end. A recording that was cut short has none, so it
is read from its start for as long as it lasts.
"""

import bz2
import io
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lz4.frame
from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader
from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from nasion.scans import limits
from nasion.scans.files import truncated

_MESSAGE, _CHUNK, _CONNECTION = b"\x02", b"\x05", b"\x07"


class Bag(NamedTuple):
    """Each topic's type; the (topic, nanoseconds, message) of some topics; and if it is whole."""

    types: dict[str, str]
    messages: Callable[[Collection[str]], Iterator[tuple[str, int, Any]]]
    whole: bool


class _Record(NamedTuple):
    topic: str
    type: str
    definition: str  # Empty for ROS 2, whose standard messages rosbags knows.
    time_ns: int
    data: bytes


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    """Open a .bag, .mcap or .db3 file."""
    try:
        reader = AnyReader([path], default_typestore=get_typestore(Stores.LATEST))
        reader.open()
    except AnyReaderError:
        if path.suffix.lower() not in (".bag", ".mcap"):
            raise
        yield _without_index(path)
        return

    def messages(topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        if chosen := [each for each in reader.connections if each.topic in topics]:
            for connection, time_ns, data in reader.messages(chosen):
                yield connection.topic, time_ns, reader.deserialize(data, connection.msgtype)

    try:
        yield Bag({each.topic: each.msgtype for each in reader.connections}, messages, True)
    finally:
        reader.close()


def _without_index(path: Path) -> Bag:
    def records() -> Iterator[_Record]:
        with path.open("rb") as file, suppress(Exception):  # Whatever the cut raises.
            ros1 = file.read(13) == b"#ROSBAG V2.0\n"
            yield from _ros1_records(file, {}) if ros1 else _mcap_records(file)

    kinds = {record.topic: (record.type, record.definition) for record in records()}
    if not kinds:
        raise truncated()
    ros1, ros2 = get_typestore(Stores.EMPTY), get_typestore(Stores.LATEST)

    def messages(topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        for kind, definition in (kinds[topic] for topic in topics):
            ros1.register(get_types_from_msg(definition, kind) if definition else {})
        for topic, kind, definition, time_ns, data in records():
            if topic in topics:
                decode = ros1.deserialize_ros1 if definition else ros2.deserialize_cdr
                yield topic, time_ns, decode(data, kind)

    return Bag({topic: kind for topic, (kind, _) in kinds.items()}, messages, False)


def _mcap_records(file: BinaryIO) -> Iterator[_Record]:
    file.seek(0)
    schemas, channels = {}, {}
    for record in StreamReader(file, record_size_limit=limits.MAX_CHUNK_BYTES).records:
        if isinstance(record, Schema):
            schemas[record.id] = record.name
        elif isinstance(record, Channel):
            channels[record.id] = record.topic, schemas.get(record.schema_id, "")
        elif isinstance(record, Message):
            yield _Record(*channels[record.channel_id], "", record.log_time, record.data)


def _ros1_records(file: BinaryIO, known: dict[bytes, tuple[str, str, str]]) -> Iterator[_Record]:
    """A record is a header of fields and its data. A chunk's data are more records."""
    while header := _fields(_sized(file)):
        if header[b"op"] == _CHUNK and header[b"compression"] == b"none":
            file.read(4)  # Its records are read in place, so that a cut costs only the last.
            continue
        data = _sized(file)
        if header[b"op"] == _CHUNK:
            packed_as_bz2 = header[b"compression"] == b"bz2"
            unpacker = bz2.BZ2Decompressor() if packed_as_bz2 else lz4.frame.LZ4FrameDecompressor()
            size = min(int.from_bytes(header[b"size"], "little"), limits.MAX_CHUNK_BYTES)
            yield from _ros1_records(io.BytesIO(unpacker.decompress(data, size)), known)
        elif header[b"op"] == _CONNECTION:
            about = _fields(data)
            kind, definition = about[b"type"].decode(), about[b"message_definition"].decode()
            topic = header[b"topic"].decode()
            known[header[b"conn"]] = topic, kind.replace("/", "/msg/"), definition
        elif header[b"op"] == _MESSAGE:
            nanoseconds, seconds = divmod(int.from_bytes(header[b"time"], "little"), 1 << 32)
            yield _Record(*known[header[b"conn"]], seconds * 10**9 + nanoseconds, data)


def _sized(file: BinaryIO) -> bytes:
    size = int.from_bytes(file.read(4), "little")
    if size > limits.MAX_CHUNK_BYTES or len(data := file.read(size)) < size:
        raise truncated()
    return data


def _fields(header: bytes) -> dict[bytes, bytes]:
    file = io.BytesIO(header)
    return dict(field.partition(b"=")[::2] for field in iter(lambda: _sized(file), b""))
