"""Calibration files, as the makers' tools and common apps write them."""

import difflib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from nasion.errors import NasionError
from nasion.scans import limits
from nasion.scans.files import FilePath, decoding, naming, open_file, to_text

Fields = dict[str, Any]

# Keys are compared in lower case, without spaces and punctuation.
_NAMES = {
    "fx": ("fx",),
    "fy": ("fy",),
    "cx": ("cx", "ppx"),
    "cy": ("cy", "ppy"),
    "width": ("width", "imagewidth", "resolutionx", "w"),
    "height": ("height", "imageheight", "resolutiony", "h"),
    "depth_unit_mm": ("depthunitmm",),
}
_MATRICES = ("intrinsicmatrix", "cameramatrix", "k", "intrinsics")
_SECTIONS = ("depth", "depthintrinsics", "depthintrinsic", "intrinsic", "intrinsics", "camera")
_COEFFICIENTS = re.compile(r"d|coeffs|(depth)?(dist|distortion)(coef\w*)?")
_OPENCV_ORDER = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_MOST_NODES = 20_000
_SIDES = ("width", "height")


def read_intrinsics(path: FilePath) -> list[Fields]:
    """The fields of a `Camera` for each of the modes that a file describes."""
    with naming(path), open_file(path, limits.MAX_INTRINSICS_BYTES) as file:
        return parse_intrinsics(file.read(), Path(path).suffix.lower())


def parse_intrinsics(data: bytes, suffix: str) -> list[Fields]:
    """Like `read_intrinsics`, from a file's bytes. The Azure SDK ends them with a zero."""
    with decoding("a calibration file"):
        return modes_in(_parse(to_text(data.rstrip(b"\0")), suffix))


def modes_in(tree: Any) -> list[Fields]:
    """Those of the depth camera, wherever it lies in a tree of mappings and lists."""
    found = list(_cameras_in(tree, "", iter(range(_MOST_NODES))))
    found = [each for each in found if "depth" in each[0]] or found
    if not found:
        raise NasionError(
            'It states no focal lengths. Give JSON such as {"fx": 365, "fy": 365}, or the '
            "calibration as the camera's own tools save it.",
            "no_intrinsics",
        )
    focals = [modes[0]["fx"] for _, modes in found]
    if max(focals) > 1.02 * min(focals):  # Less is one camera whose focus moves between frames.
        raise NasionError("It describes several cameras; keep only the depth one.", "bad_camera")
    return found[0][1]


def _cameras_in(tree: Any, path: str, budget: Iterator[int]) -> Iterator[tuple[str, list[Fields]]]:
    """The budget bounds the walk, since YAML's aliases can make a small file a huge tree."""
    if not isinstance(tree, dict | list) or next(budget, None) is None:
        return
    if isinstance(tree, dict) and (modes := _modes(_fields(tree))):
        yield path, modes
        return
    for name, child in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield from _cameras_in(child, path + _key(name), budget)


def _parse(text: str, suffix: str) -> Any:
    if suffix == ".json" or re.match(r"\s*(\[\s*)?\{", text):
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            raise NasionError(
                f"Line {error.lineno} is not valid JSON ({error.msg}); write it as in "
                '{"fx": 365.5, "fy": 365.5}, with decimal points and no comments.'
            ) from None
    if suffix in (".yaml", ".yml") or re.search(r"(?mi)^(k|camera_matrix):", text):
        import yaml

        limits.check_bytes(len(text := text.split("\n---\nheader")[0]), limits.MAX_YAML_BYTES)
        try:
            # The base loader builds only text, lists and mappings, and ignores OpenCV's tags.
            return next(yaml.load_all(text.replace("%YAML:", "#"), yaml.BaseLoader), None)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise NasionError(
                f"Line {line} is not valid YAML ({error.problem}); fix it or export it again."
            ) from None
    return _parse_rows(text)


def _parse_rows(text: str) -> Fields:
    """Rows of a name and a value, as in the RealSense Viewer's metadata."""
    rows: Fields = {}
    for line in text.replace('"', "").splitlines():
        name, *rest = re.split(r"[,;:=|\t]| (?=[-\d])", line.strip(" ,;\t"), maxsplit=1)
        value = re.split(r"[;|\t]|,(?!\d)", "".join(rest).strip(" ,;:=|\t"))[0]
        known = any(_key(name) in names for names in _NAMES.values())
        if rows.setdefault(_key(name), value) != value and known:
            raise NasionError(f"It gives {name.strip()} twice; keep only the depth stream's.")
    return rows


def _key(name: Any) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())


def _fields(tree: Any) -> Fields:
    """The mapping with plain keys, and with any section on the depth camera lifted out."""
    fields = {_key(name): value for name, value in tree.items()} if isinstance(tree, dict) else {}
    section = next(
        (fields.pop(name) for name in _SECTIONS if isinstance(fields.get(name), dict)), 0
    )
    return fields | _fields(section) if section else fields


def _modes(fields: Fields) -> list[Fields]:
    """The modes that one mapping describes; none if it has no focal lengths."""
    if "calibrationinformation" in fields:
        return _azure_modes(fields["calibrationinformation"])
    if "rectified0fx" in fields:
        return _realsense_modes(fields)
    if "cameradata" in fields and "stereorectificationdata" in fields:
        # DepthAI's depth is that of the rectified right camera, which has no distortion left.
        socket = fields["stereorectificationdata"]["rightCameraSocket"]
        return _modes(_fields(dict(fields["cameradata"])[socket]) | {"distortioncoeff": []})
    values = _matrix_in(fields)
    if not (values or all(fields.get(name) not in (None, "") for name in ("fx", "fy"))):
        return []
    for field, names in _NAMES.items():
        if name := next((name for name in names if fields.get(name) not in (None, "")), None):
            values[field] = _number(name, fields[name])
    values |= _reference_size(fields, values) | _lens(fields)
    if {"w", "h", "k"} <= fields.keys():  # Record3D states the colour picture's size.
        values["scalable"] = True
    if "depthscale" in fields and "depth_unit_mm" not in values:
        values["depth_unit_mm"] = _unit_mm(_number("depth_scale", fields["depthscale"]))
    if "cropoffset" in fields:
        values["crop"] = _numbers(fields["cropoffset"])[:2]
    roi = _fields(fields.get("roi"))  # ROS's way to state a crop.
    if _number("roi", roi.get("width", 0)) not in (0, values.get("width")):
        values["crop"] = [_number("roi", roi[name]) for name in ("xoffset", "yoffset")]
    _refuse_misspellings(fields)
    for name in ("mirrored", "along_ray"):
        flag = fields.get(_key(name)) or False
        values[name] = {"true": True, "false": False}.get(str(flag).lower(), flag)
    return [values]


def _numbers(value: Any, depth: int = 2) -> list[float]:
    """The first numbers of a matrix or a pair: in lists, under "data", or as text in brackets."""
    if isinstance(value, dict):
        value = value.get("data") or [value.get(side) for side in _SIDES]
    if isinstance(value, str) and value.startswith(("(", "[")):
        value = re.findall(r"[^\s,()\[\]]+", value)
    if isinstance(value, list) and depth:
        return [number for item in islice(value, 20) for number in _numbers(item, depth - 1)]
    return [_number("matrix's entry", value)]


def _matrix_in(fields: Fields) -> Fields:
    """The intrinsic matrix, known by its usual names, or else by its zeros."""
    if "intrinsicmatrix0" in fields:
        return _from_matrix([fields.get(f"intrinsicmatrix{row}") for row in range(3)])
    if name := next((n for n in _MATRICES if isinstance(fields.get(n), list | dict)), None):
        return _from_matrix(fields[name])
    matrices = {}
    for name, value in fields.items():
        with suppress(NasionError):
            if (matrix := _from_matrix(value))["fx"] >= 10:
                matrices[name] = matrix
    chosen = [matrices[name] for name in matrices if "depth" in name] or list(matrices.values())
    return chosen[0] if len(chosen) == 1 else {}


def _lens(fields: Fields) -> Fields:
    given = next((v for k, v in fields.items() if _COEFFICIENTS.fullmatch(k)), fields)
    model = _key(fields.get("distortionmodel") or fields.get("model") or "")
    if isinstance(given, dict) and "data" not in given:
        given = [_fields(given).get(name, 0) for name in _OPENCV_ORDER]
    if not isinstance(given, list | dict) or not any(coefficients := _numbers(given)):
        return {}
    if re.search(r"^[35]$|fisheye|equidistant|kannala|ftheta", model):
        raise NasionError("Its lens is a fisheye; undistort the frames first.", "unsupported")
    return {"distortion": coefficients, "inverse_distortion": model == "2" or "inverse" in model}


def _number(name: str, value: Any) -> float:
    try:
        return float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        raise NasionError(f"Its {name} is not a plain number; write it as in 365.5.") from None


def _from_matrix(matrix: Any) -> Fields:
    """The entries of a 3x3 matrix stored by rows or by columns, as its zeros show."""
    if len(k := _numbers(matrix)) == 9:
        if k[6:] == [0, 0, 1]:
            return {"fx": k[0], "fy": k[4], "cx": k[2], "cy": k[5]}
        if k[2::3] == [0, 0, 1]:
            return {"fx": k[0], "fy": k[4], "cx": k[6], "cy": k[7]}
    raise NasionError(
        "Its matrix is not the nine numbers fx, 0, cx, 0, fy, cy, 0, 0, 1 or their transpose; "
        "check for decimal commas and missing entries."
    )


def _reference_size(fields: Fields, values: Fields) -> Fields:
    """The size that Apple's matrix is stated for, unless the app has rescaled the matrix.

    Either way it is the size whose middle is nearest to the principal point.
    """
    names = [name for name in fields if re.search(r"ref(erence)?(image)?(dim|size|res|w|h)", name)]
    names.sort(key=lambda name: name.endswith(("height", "h")) and not name.endswith("width"))
    if len(size := [number for name in names for number in _numbers(fields[name])]) != 2:
        return {}
    if "width" in values and "cx" in values:
        stated = [values["width"], values.get("height", 0)]
        size = min(size, stated, key=lambda size: abs(size[0] - 2 * values["cx"]))
    return {"width": size[0], "height": size[1], "scalable": True}


def _unit_mm(depth_scale: float) -> float:
    """RealSense's depth scale is metres a count, and Open3D's is counts a metre."""
    if 0.01 < depth_scale < 100 or depth_scale <= 0:
        raise NasionError(
            f"Its depth_scale of {depth_scale:g} could mean several units; "
            "state depth_unit_mm, the millimetres in one count."
        )
    return depth_scale * 1000 if depth_scale < 1 else 1000 / depth_scale


def _refuse_misspellings(fields: Fields) -> None:
    """Ignoring a misspelt one of these would give wrong faces with no error."""
    for name in ("depth_unit_mm", "mirrored", "along_ray", "crop_offset"):
        if _key(name) not in fields and difflib.get_close_matches(_key(name), fields, cutoff=0.8):
            raise NasionError(f"It has a key that resembles {name}; spell it so, or remove it.")


def _realsense_modes(fields: Fields) -> list[Fields]:
    """The Viewer's calibration table, which has a numbered entry for each resolution."""
    entries: dict[str, Fields] = {}
    for key, value in fields.items():
        if found := re.fullmatch(r"rectified(\d+)(\D+)", key):
            entries.setdefault(found[1], {})[found[2]] = value
    # Reserved slots have a size of zero, and anything for a focal length.
    used = [e for e in entries.values() if all(_number(n, e[n]) > 0 for n in ("fx", *_SIDES))]
    return [_modes(entry)[0] for entry in used]


def _azure_modes(calibration: Fields) -> list[Fields]:
    """The depth sensor's model is in fractions of 1024 pixels; the narrow view is a crop."""
    depth_camera = next(c for c in calibration["Cameras"] if "Depth" in c.get("Purpose", "Depth"))
    model = [float(p) for p in depth_camera["Intrinsics"]["ModelParameters"]] + [0.0] * 10
    cx, cy, fx, fy = (1024 * p for p in model[:4])
    k1, k2, k3, k4, k5, k6, _, _, p2, p1 = model[4:14]
    lens = (k1, k2, p1, p2, k3, k4, k5, k6)
    common = {"fx": fx, "fy": fy, "depth_unit_mm": 1.0, "distortion": lens}
    return [
        common | {"cx": cx - 192.5, "cy": cy - 180.5, "width": 640, "height": 576},
        common | {"cx": cx - 0.5, "cy": cy - 0.5, "width": 1024, "height": 1024},
    ]
