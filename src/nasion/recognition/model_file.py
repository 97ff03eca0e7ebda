"""A model is one ONNX file, whose metadata carry its encoding, matching rule and provenance."""

import base64
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.recognition.rules import RULES, Rule

FORMAT_VERSION = 4
METADATA_KEY = "nasion"
MODELS = Path(__file__).parents[1] / "models"
_MOST_BYTES = 1 << 30


@dataclass(frozen=True, eq=False)
class Description:
    """What Nasion adds to the network.

    Attributes:
        name: What the model calls itself.
        encoding: The `kind` of `encodings.ENCODINGS`, and its settings.
        rule: The back end and the thresholds.
        provenance: The recipe, the face model and the real data that made it.
    """

    name: str
    encoding: dict[str, Any]
    rule: Rule
    provenance: dict[str, Any]

    def to_json(self) -> str:
        """The metadata's value. Arrays are little-endian bytes in base64."""

        def pack(array: Array) -> dict[str, Any]:
            data = base64.b64encode(array.astype(f"<f{array.itemsize}").tobytes()).decode()
            return {"float_bytes": array.itemsize, "shape": array.shape, "base64": data}

        kind = next(kind for kind, cls in RULES.items() if isinstance(self.rule, cls))
        return json.dumps({"format": FORMAT_VERSION, "kind": kind, **asdict(self)}, default=pack)

    @classmethod
    def from_json(cls, text: str) -> "Description":
        """Read `to_json`. Raises ValueError, KeyError or TypeError where it is damaged."""

        def unpack(table: dict[str, Any]) -> Any:
            if "base64" not in table:
                return table
            numbers = np.frombuffer(base64.b64decode(table["base64"]), f"<f{table['float_bytes']}")
            return numbers.reshape(table["shape"])

        table = json.loads(text, object_hook=unpack)
        if (version := table.pop("format")) > FORMAT_VERSION:
            raise NasionError(f"The model is in format {version}, from a newer Nasion. Upgrade.")
        if version == 3:
            table |= {"kind": "distance", "rule": _rule_of_format_3(table.pop("calibration"))}
        rule = msgspec.convert(table.pop("rule"), RULES[table.pop("kind")], dec_hook=lambda _, x: x)
        return cls(rule=rule, **table)


def _rule_of_format_3(parts: dict[str, Any]) -> dict[str, Any]:
    back_end = parts["statistics"] | {key: parts[key] for key in ("centring", "covariances")}
    renamed = {"impostors": parts["tails"], "hard_impostors": parts["look_alikes"]}
    return parts | renamed | {"back_end": back_end}


def shipped_models() -> list[str]:
    """The names of the models in the package, the default first."""
    return sorted((path.stem for path in MODELS.glob("*.onnx")), key=lambda n: (n != "default", n))


def read_model(model: str | Path) -> bytes:
    """The bytes of a shipped model or of a file."""
    path = MODELS / f"{model}.onnx" if model in shipped_models() else Path(model)
    if not path.is_file():
        raise NasionError(
            f"There is no model {str(model)!r}. Give a model file, or one of: "
            f"{', '.join(shipped_models())}."
        )
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise NasionError(f"{path} is over 1 GiB, too large to be a model.")
        return path.read_bytes()
    except OSError as error:
        raise NasionError(f"Cannot read the model {path}: {error.strerror}.") from None


def check_destination(path: Path) -> None:
    """Refuse a name under which a new model would overwrite a gallery, a scan or the like."""
    if path.suffix != ".onnx":
        raise NasionError(f"A model file's name must end in .onnx, unlike {path}.")


def describe(network: bytes, description: Description) -> bytes:
    """A model file: the ONNX network with this description in place of any earlier one."""
    import onnx

    model = onnx.load_model_from_string(network)
    onnx.helper.set_model_props(model, {METADATA_KEY: description.to_json()})
    return model.SerializeToString()
