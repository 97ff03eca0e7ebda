"""Recognise whoever stands before a depth camera, fusing frames until the answer is sure.

    python examples/recognise_stream.py people.db recording/ --camera kinect-v2
    python examples/recognise_stream.py people.db realsense

The RealSense source needs `pip install pyrealsense2`, and is UNTESTED ON HARDWARE.
"""

import argparse
import sys
from collections.abc import Iterable, Iterator

import numpy as np

import nasion
from nasion.recognition.templates import fuse

LOOKS = (3, 6, 12)
"""The numbers of fused frames at which the gallery is asked. Each look is another chance for a
stranger, so each gets an equal share of the false match rate."""

LOST_AFTER = 5
"""Frames in a row without the visitor's face, after which they have left."""


def visits(frames: Iterable[nasion.Scan], gallery: nasion.Gallery) -> Iterator[str | None]:
    """Yield a name for each visitor as soon as it is sure, or None once they stay unknown."""
    recognizer = gallery.recognizer
    seen: list[nasion.Template] = []
    answered, misses = False, 0
    for frame in frames:
        try:
            template = recognizer.embed(frame)
        except nasion.NoFaceError:
            template = None
        # A face that is plainly not the visitor's is never fused with theirs.
        if template and (not seen or recognizer.compare(template, fuse(seen)).match):
            seen, misses = [*seen, template][-LOOKS[-1] :], 0
        else:
            misses += 1
            if misses >= LOST_AFTER:
                if seen and not answered:
                    yield None
                seen, answered, misses = [], False, 0
            continue
        if not answered and len(seen) in LOOKS:
            name = gallery.identify(fuse(seen), looks=len(LOOKS)).name
            answered = name is not None or len(seen) == LOOKS[-1]
            if answered:
                yield name
    if seen and not answered:
        yield None


def realsense_frames() -> Iterator[nasion.Scan]:
    """Live frames from the first RealSense camera. Untested on hardware."""
    import pyrealsense2 as rs

    pipeline, config = rs.pipeline(), rs.config()
    config.enable_stream(rs.stream.depth, rs.format.z16, 30)
    profile = pipeline.start(config)
    try:
        lens = profile.get_stream(rs.stream.depth).as_video_stream_profile().get_intrinsics()
        unit_mm = 1000 * profile.get_device().first_depth_sensor().get_depth_scale()
        camera = nasion.Camera(lens.fx, lens.fy, lens.ppx, lens.ppy, depth_unit_mm=unit_mm)
        while True:
            depth = np.asarray(pipeline.wait_for_frames().get_depth_frame().get_data())
            try:
                yield nasion.Scan.from_depth(depth, camera)
            except nasion.NoFaceError:  # Nothing was in range.
                continue
    finally:
        pipeline.stop()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("gallery")
    parser.add_argument("source", help="a video, a folder of frames, or realsense")
    parser.add_argument("--camera", help="a preset or an intrinsics file, for a recording")
    options = parser.parse_args()
    if options.source == "realsense":
        frames = realsense_frames()
    else:
        camera = nasion.Camera.load(options.camera) if options.camera else None
        frames = nasion.read_scans(options.source, camera)
    with nasion.Gallery(options.gallery, create=False) as gallery:
        for name in visits(frames, gallery):
            print(name or "unknown", flush=True)


if __name__ == "__main__":
    try:
        main()
    except nasion.NasionError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
