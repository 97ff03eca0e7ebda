"""A run's state on disk, as one safetensors file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from nasion.errors import NasionError
from nasion.files import write_atomically


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """Named sets of tensors, and plain facts such as the step."""

    tensors: dict[str, dict[str, Tensor]]
    facts: dict[str, Any]

    def save(self, path: Path) -> None:
        """Write it, so that a kill leaves either this one or the one before."""
        flat = {
            f"{part}/{name}": tensor.detach().cpu().contiguous().clone()
            for part, tensors in self.tensors.items()
            for name, tensor in tensors.items()
        }
        write_atomically(path, safetensors.torch.save(flat, {"facts": json.dumps(self.facts)}))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        """Read what `save` wrote."""
        tensors: dict[str, dict[str, Tensor]] = {}
        try:
            with safetensors.safe_open(path, "pt") as file:
                for key in file.keys():  # noqa: SIM118 - it is no dict.
                    part, name = key.split("/")
                    tensors.setdefault(part, {})[name] = file.get_tensor(key)
                return cls(tensors, json.loads(file.metadata()["facts"]))
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise NasionError(f"{path} is damaged ({error}). Delete it to start again.") from None
