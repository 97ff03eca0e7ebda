"""Depth images and clouds in ROS's messages, and in the bags of the RealSense Viewer."""

import io
import struct
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.scans import limits
from nasion.scans.cameras.camera import Camera
from nasion.scans.cameras.intrinsics import modes_in
from nasion.scans.contents import Frame, Surface, choose_stream
from nasion.scans.files import decoding, truncated
from nasion.scans.formats.depth import image_frames
from nasion.scans.recordings.bags import Bag, open_bag

_IMAGE, _PACKED, _CLOUD, _INFO = (
    f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "PointCloud2", "CameraInfo")
)
_DEPTH_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
_FIELD_TYPES = {7: "f4", 8: "f8"}


def read(path: Path, stream: str | None) -> Iterator[Frame | Surface]:
    """The frames or clouds of one topic."""
    with decoding("a ROS bag or MCAP"), open_bag(path) as bag:
        topic = choose_stream([name for name in bag.types if _holds_depth(bag, name)], stream)
        camera = _camera(bag, topic, f"recording {path.name}")
        for _, time_ns, message in bag.messages([topic]):
            stamp = message.header.stamp
            time_s = (stamp.sec + stamp.nanosec / 1e9) or time_ns / 1e9
            if bag.types[topic] == _CLOUD:
                yield Surface(_points(message), None, 1000.0, time_s)
            else:
                decode = _image if bag.types[topic] == _IMAGE else _unpacked_image
                yield Frame(decode(message), camera, time_s)
    if not bag.whole:
        raise truncated()


def _first(bag: Bag, topic: str) -> Any:
    return next((message for _, _, message in bag.messages([topic])), None)


def _holds_depth(bag: Bag, topic: str) -> bool:
    kind, words = bag.types[topic], topic.lower().replace("_", "/").split("/")
    if kind not in (_IMAGE, _PACKED, _CLOUD) or (message := _first(bag, topic)) is None:
        return False
    if kind != _IMAGE:
        return kind == _CLOUD or "compressedDepth" in message.format
    if {"ir", "infrared", "infra1", "infra2", "confidence", "disparity"} & set(words):
        return False
    return message.encoding in _DEPTH_TYPES and (message.encoding != "mono16" or "depth" in words)


def _camera(bag: Bag, topic: str, source: str) -> Camera | None:
    """From the camera_info beside the image's topic, never from another stream's."""
    base = topic.removesuffix("/compressedDepth").rpartition("/")[0]
    names = [f"{base}/camera_info", f"{base.removesuffix('/image')}/info/camera_info"]
    info = next((_first(bag, name) for name in names if bag.types.get(name) == _INFO), None)
    if info is None or bag.types[topic] == _CLOUD:
        return None
    fields = {k.lower(): v.tolist() if hasattr(v, "tolist") else v for k, v in asdict(info).items()}
    if "rect" in topic and fields["p"][0]:  # The driver has undone the lens.
        fields |= {"d": [], "k": np.reshape(fields["p"], (3, 4))[:, :3].tolist()}
    if not fields["k"][0]:  # How ROS marks a camera that was never calibrated.
        return None
    camera = Camera.of_modes(modes_in(fields), source)
    unit_topic = f"{base.rpartition('/Depth_')[0]}/option/Depth Units/value"
    if unit_topic in bag.types:
        return replace(camera, depth_unit_mm=round(1000 * _first(bag, unit_topic).data, 6))
    return camera


def _image(message: Any) -> Array:
    kind = np.dtype(("<", ">")[bool(message.is_bigendian)] + _DEPTH_TYPES[message.encoding])
    rows = message.data.reshape(message.height, message.step)
    return rows[:, : message.width * kind.itemsize].view(kind)


def _unpacked_image(message: Any) -> Array:
    """Twelve bytes of header and a PNG, which for float depth holds a / (value − b) metres."""
    if "rvl" in message.format:
        raise NasionError("Its depth is packed as RVL; record it raw or as PNG.", "unsupported")
    _, a, b = struct.unpack_from("<iff", data := message.data.tobytes())
    values = next(image_frames(io.BytesIO(data[12:])))
    if not message.format.startswith("32FC1"):
        return values
    return np.divide(a, values - np.float32(b), np.zeros(values.shape, "f4"), where=values > 0)


def _points(message: Any) -> Array:
    limits.check_counts(message.height * message.width)
    fields = {field.name: field for field in message.fields}
    if not {"x", "y", "z"} <= fields.keys():
        raise NasionError("Its cloud has no x, y and z; record positions too.", "not_depth")
    order = ">" if message.is_bigendian else "<"
    shape, strides = (message.height, message.width), (message.row_step, message.point_step)
    planes = [
        np.ndarray(shape, order + _FIELD_TYPES[f.datatype], message.data, f.offset, strides)
        for f in (fields[axis] for axis in "xyz")
    ]
    return np.stack(planes, axis=-1)
