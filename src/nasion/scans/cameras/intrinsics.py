"""Intrinsics files: plain JSON, and the Open3D, ROS, OpenCV, RealSense, Azure and Apple forms."""

import difflib
import json
import re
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
_SECTIONS = ("depth", "depthintrinsics", "intrinsic", "intrinsics", "camera")
_REFERENCE = "intrinsicmatrixreferencedimensions"
_SIDES = ("width", "height")


def read_intrinsics(path: FilePath) -> list[Fields]:
    """The fields of a `Camera` for each of the modes that a file describes."""
    with naming(path):
        with open_file(path, limits.MAX_INTRINSICS_BYTES) as file:
            text = to_text(file.read())
        with decoding("an intrinsics file"):
            return _modes(_fields(_parse(text, Path(path).suffix.lower())))


def _parse(text: str, suffix: str) -> Any:
    if suffix == ".json" or text.lstrip().startswith("{"):
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            raise NasionError(
                f"Line {error.lineno} is not valid JSON ({error.msg}); write it as in "
                '{"fx": 365.5, "fy": 365.5}, with decimal points and no comments.'
            ) from None
    if suffix in (".yaml", ".yml"):
        import yaml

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
    tree = tree[0] if isinstance(tree, list) and len(tree) == 1 else tree
    fields = {_key(name): value for name, value in tree.items()} if isinstance(tree, dict) else {}
    section = next(
        (fields.pop(name) for name in _SECTIONS if isinstance(fields.get(name), dict)), 0
    )
    return fields | _fields(section) if section else fields


def _modes(fields: Fields) -> list[Fields]:
    if "calibrationinformation" in fields:
        return _azure_modes(fields["calibrationinformation"])
    if "rectified0fx" in fields:
        return _realsense_modes(fields)
    values: Fields = {}
    for field, names in _NAMES.items():
        if name := next((name for name in names if fields.get(name) not in (None, "")), None):
            values[field] = _number(name, fields[name])
    if name := next((name for name in _MATRICES if name in fields), None):
        values = _from_matrix(fields[name]) | values
    if not {"fx", "fy"} <= values.keys():
        raise NasionError(
            'It states no focal lengths. Give JSON such as {"fx": 365, "fy": 365}, or intrinsics '
            "as Open3D, ROS, RealSense, Azure Kinect or Apple save them."
        )
    if reference := _reference_size(fields):
        values |= {"width": reference[0], "height": reference[1], "scalable": True}
    if "depthscale" in fields and "depth_unit_mm" not in values:
        values["depth_unit_mm"] = _unit_mm(_number("depth_scale", fields["depthscale"]))
    _refuse_misspellings(fields)
    mirrored: Any = fields.get("mirrored") or False
    if isinstance(mirrored, str):
        mirrored = {"true": True, "false": False}.get(mirrored.lower())
    return [values | {"mirrored": mirrored}]


def _number(name: str, value: Any) -> float:
    try:
        return float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        raise NasionError(f"Its {name} is not a plain number; write it as in 365.5.") from None


def _from_matrix(matrix: Any) -> Fields:
    """The entries of a 3x3 matrix stored by rows or by columns, as its zeros show."""
    cells = matrix.get("data") if isinstance(matrix, dict) else matrix
    if isinstance(cells, list) and len(cells) == 3:
        cells = [cell for row in cells if isinstance(row, list) for cell in row]
    if isinstance(cells, list) and len(cells) == 9:
        k = [_number("matrix's entry", cell) for cell in cells]
        if k[6:] == [0, 0, 1]:
            return {"fx": k[0], "fy": k[4], "cx": k[2], "cy": k[5]}
        if k[2::3] == [0, 0, 1]:
            return {"fx": k[0], "fy": k[4], "cx": k[6], "cy": k[7]}
    raise NasionError(
        "Its matrix is not the nine numbers fx, 0, cx, 0, fy, cy, 0, 0, 1 or their transpose; "
        "check for decimal commas and missing entries."
    )


def _reference_size(fields: Fields) -> list[float] | None:
    """The width and height that Apple's matrix is stated for."""
    size = fields.get(_REFERENCE) or {side: fields.get(_REFERENCE + side) for side in _SIDES}
    size = [size.get(side) for side in _SIDES] if isinstance(size, dict) else size
    return [_number("reference size", side) for side in size] if any(size) else None


def _unit_mm(depth_scale: float) -> float:
    """RealSense's depth scale is metres a count, and Open3D's is counts a metre."""
    if 0.01 < depth_scale < 100 or depth_scale <= 0:
        raise NasionError(
            f"Its depth_scale of {depth_scale:g} could mean several units; "
            "state depth_unit_mm, the millimetres in one count."
        )
    return depth_scale * 1000 if depth_scale < 1 else 1000 / depth_scale


def _refuse_misspellings(fields: Fields) -> None:
    """Ignoring a misspelt one of these two would give wrong faces with no error."""
    for name in ("depth_unit_mm", "mirrored"):
        if _key(name) not in fields and difflib.get_close_matches(_key(name), fields, cutoff=0.8):
            raise NasionError(f"It has a key that resembles {name}; spell it so, or remove it.")


def _realsense_modes(fields: Fields) -> list[Fields]:
    """The Viewer's calibration table, which has a numbered entry for each resolution."""
    entries: dict[str, Fields] = {}
    for key, value in fields.items():
        if found := re.fullmatch(r"rectified(\d+)(\D+)", key):
            entries.setdefault(found[1], {})[found[2]] = value
    return [_modes(e)[0] for e in entries.values() if _number("fx", e["fx"]) > 0]


def _azure_modes(calibration: Fields) -> list[Fields]:
    """The depth sensor's model is in fractions of 1024 pixels; the narrow view is a crop."""
    depth_camera = next(c for c in calibration["Cameras"] if "Depth" in c.get("Purpose", "Depth"))
    cx, cy, fx, fy = (1024 * float(p) for p in depth_camera["Intrinsics"]["ModelParameters"][:4])
    common = {"fx": fx, "fy": fy, "depth_unit_mm": 1.0}
    return [
        common | {"cx": cx - 192.5, "cy": cy - 180.5, "width": 640, "height": 576},
        common | {"cx": cx - 0.5, "cy": cy - 0.5, "width": 1024, "height": 1024},
    ]
