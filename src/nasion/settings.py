"""Build frozen settings from the tables of a recipe or a model file, refusing unknown keys."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import msgspec

from nasion.errors import NasionError

Settings = TypeVar("Settings")


def from_table(cls: type[Settings], table: Any, where: str) -> Settings:
    """Make the dataclass `cls` from a table, checking its keys and its values' types."""
    try:
        settings = msgspec.convert(table, cls)
    except msgspec.ValidationError as error:
        raise NasionError(f"{where} is not valid: {str(error).replace('$', where)}.") from None
    _refuse_unknown(settings, table, where)
    return settings


def _refuse_unknown(settings: Any, table: Mapping[str, Any], where: str) -> None:
    known = [field.name for field in fields(settings)]
    for key, value in table.items():
        if key not in known:
            raise NasionError(f"{where} has no setting {key!r}; it has {', '.join(known)}.")
        if is_dataclass(part := getattr(settings, key)):
            _refuse_unknown(part, value, f"{where}.{key}")


def choose(kinds: Mapping[str, type[Settings]], table: Mapping[str, Any], where: str) -> Settings:
    """Make the dataclass that the table's `kind` names, from the table's other keys."""
    rest = dict(table)
    kind = rest.pop("kind", None)
    if not isinstance(kind, str) or kind not in kinds:
        raise NasionError(f"{where}.kind must be one of {', '.join(kinds)}, not {kind!r}.")
    return from_table(kinds[kind], rest, where)
