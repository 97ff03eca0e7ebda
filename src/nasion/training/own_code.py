"""A researcher's own backbone, head or loss, which a recipe names as `kind = "module:Class"`."""

import re
import sys
from collections.abc import Collection, Mapping
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from nasion.errors import NasionError
from nasion.settings import Settings, choose

_CLASS_NAME = re.compile(r"\w+(\.\w+)*:\w+")


def own_class(table: Any) -> str | None:
    """The `module:Class` that a recipe's table names, if it names one."""
    kind = table.get("kind") if isinstance(table, Mapping) else None
    return kind if isinstance(kind, str) and _CLASS_NAME.fullmatch(kind) else None


def choose_or_import(
    kinds: Mapping[str, type[Settings]], table: Mapping[str, Any], where: str
) -> Settings:
    """`choose`, but the table may name a class, whose module is then imported and so run."""
    name = own_class(table)
    return choose({name: _imported(name, where)} if name else kinds, table, where)


def check_trust(recipe: Any, trusted: Collection[str], source: str) -> None:
    """Refuse a recipe from a model file if it names a class that the user has not named too."""
    tables = recipe.values() if isinstance(recipe, Mapping) else ()
    names = [name for name in dict.fromkeys(map(own_class, tables)) if name and name not in trusted]
    if names:
        raise NasionError(
            f"{source} was trained with outside code, and a model file cannot have code imported. "
            f"If you have that code and trust it, add --trust {' --trust '.join(names)}"
        )


def _imported(name: str, where: str) -> Any:
    module_name, class_name = name.split(":")
    sys.path.append(here := str(Path.cwd()))  # Last, so that it hides no installed module.
    try:
        module = import_module(module_name)
    except ImportError as error:
        raise NasionError(
            f"{where}.kind is {name}, which cannot be imported: {error}. Put {module_name} in the "
            "working folder or on PYTHONPATH, or install it."
        ) from error
    finally:
        del sys.path[-1 - sys.path[::-1].index(here)]
    cls = getattr(module, class_name, None)
    if not (isinstance(cls, type) and is_dataclass(cls) and hasattr(cls, "build")):
        raise NasionError(
            f"{where}.kind is {name}, but {getattr(module, '__file__', module_name)} has no "
            f"dataclass {class_name} with a method `build`."
        )
    return cls
