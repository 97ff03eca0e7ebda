"""Recordings, written by the formats' own libraries."""

import json
import struct
import zipfile
from fractions import Fraction

import av
import lzfse
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from scans import samples

K = [400.0, 0, 20.5, 0, 410, 18, 0, 0, 1]
LENS = [0.1, -0.02, 0, 0, 0]


def messages(store, frames, form, topic):
    """A camera_info and then the frames, a tenth of a second apart."""

    def make(kind, *values):
        return store.types[kind.replace("/", "/msg/")](*values)

    def header(number):
        stamp = make("builtin_interfaces/Time", 100 + number // 10, number % 10 * 10**8)
        has_count = "seq" in dict(store.fielddefs["std_msgs/msg/Header"][1])
        return make("std_msgs/Header", *[number][:has_count], stamp, "")

    roi = make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    matrices = np.array(LENS), np.array(K), np.zeros(9), np.zeros(12)
    for number, frame in enumerate(frames):
        start = header(number), *frame.shape
        if number == 0:
            info = make("sensor_msgs/CameraInfo", *start, "plumb_bob", *matrices, 0, 0, roi)
            yield f"{topic}/camera_info", info
        if form == "cloud":
            cloud = np.ones((*frame.shape, 4), "f4") * frame[..., None].astype("f4") / 1000
            fields = [make("sensor_msgs/PointField", n, 4 * k, 7, 1) for k, n in enumerate("xyz")]
            layout = fields, False, 16, 16 * frame.shape[1], cloud.view("u1").ravel(), True
            yield f"{topic}/points", make("sensor_msgs/PointCloud2", *start, *layout)
        elif "compressed" in form:
            values = np.round(20_000_000 / frame - 7).astype("u2") if "32F" in form else frame
            data = np.frombuffer(struct.pack("<iff", 0, 20_000, -7) + samples.image(values), "u1")
            packed = make("sensor_msgs/CompressedImage", start[0], form, data)
            yield f"{topic}/image_raw/compressedDepth", packed
        else:
            data = ((frame / 1000).astype("f4") if form == "32FC1" else frame).view("u1")
            image = make("sensor_msgs/Image", *start, form, 0, data.shape[1], data.ravel())
            yield f"{topic}/image_raw", image


def bag(path, frames, form="16UC1", topics=("/depth",), compression=None):
    ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.LATEST)
    if ros1:
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = 20_000
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        plugin = rosbag2.StoragePlugin["MCAP" if path.suffix == ".mcap" else "SQLITE3"]
        writer = rosbag2.Writer(path.with_suffix(""), version=9, storage_plugin=plugin)
    serialise, known = store.serialize_ros1 if ros1 else store.serialize_cdr, {}
    with writer:
        for topic in topics:
            for count, (name, message) in enumerate(messages(store, frames, form, topic)):
                kind = message.__msgtype__
                if name not in known:
                    known[name] = writer.add_connection(name, kind, typestore=store)
                writer.write(known[name], count + 1, serialise(message, kind))
    return path if ros1 else next(path.with_suffix("").glob("*" + path.suffix))


def mkv(path, frames):
    model = {"Intrinsics": {"ModelParameters": [0.5, 0.5, 0.5, 0.5, 0.3]}}
    calibration = json.dumps({"CalibrationInformation": {"Cameras": [model]}}).encode() + b"\0"
    with av.open(path, "w") as video:
        track = video.add_stream("ffv1", 10, width=320, height=288, pix_fmt="gray16le")
        track.metadata["title"] = "DEPTH"
        video.add_attachment("calibration.json", "application/octet-stream", calibration)
        for number, frame in enumerate(frames):
            picture = av.VideoFrame.from_ndarray(frame, "gray16le")
            picture.pts, picture.time_base = number, Fraction(1, 10)
            video.mux(track.encode(picture))
        video.mux(track.encode())
    return path


def r3d(path, frames):
    about = {"w": 720, "h": 960, "fps": 10, "K": [750, 0, 0, 0, 750, 0, 359.5, 479.5, 1]}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("metadata", json.dumps(about))
        for number, frame in enumerate(frames):
            metres = (frame / 1000).astype("<f4").tobytes()
            archive.writestr(f"rgbd/{number}.depth", lzfse.compress(metres))
    return path
