"""Build frozen settings from the tables of a recipe or a model file, refusing unknown keys."""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeVar, get_origin, get_type_hints

from nasion.errors import NasionError

Settings = TypeVar("Settings")


def from_table(cls: type[Settings], table: Any, where: str) -> Settings:
    """Make the dataclass `cls` from a table, checking its keys and its plain values' types."""
    if not isinstance(table, Mapping):
        raise NasionError(f"{where} must be a table of settings.")
    hints = get_type_hints(cls)
    values = {}
    for key, value in table.items():
        if key not in hints:
            raise NasionError(f"{where} has no setting {key!r}; it has {', '.join(hints)}.")
        wanted = get_origin(hints[key]) or hints[key]
        if dataclasses.is_dataclass(wanted) and isinstance(wanted, type):
            value = from_table(wanted, value, f"{where}.{key}")
        elif (wanted, type(value)) in ((tuple, list), (float, int)):
            value = wanted(value)
        if wanted in (bool, int, float, str, tuple, dict) and type(value) is not wanted:
            raise NasionError(f"{where}.{key} must be of type {wanted.__name__}, not {value!r}.")
        values[key] = value
    try:
        return cls(**values)
    except TypeError as error:
        raise NasionError(f"{where} is incomplete: {error}.") from error


def choose(kinds: Mapping[str, type[Settings]], table: Mapping[str, Any], where: str) -> Settings:
    """Make the dataclass that the table's `kind` names, from the table's other keys."""
    rest = dict(table)
    kind = rest.pop("kind", None)
    if not isinstance(kind, str) or kind not in kinds:
        raise NasionError(f"{where}.kind must be one of {', '.join(kinds)}, not {kind!r}.")
    return from_table(kinds[kind], rest, where)
