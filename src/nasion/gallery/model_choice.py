"""Which model a gallery uses, and the name by which it finds that model again."""

from contextlib import suppress
from pathlib import Path

from nasion.gallery.errors import StorageError
from nasion.gallery.reembedding import Progress, reembed
from nasion.gallery.storage.store import Store
from nasion.recognition import Recognizer, shipped_models
from nasion.recognition.model_file import read_model


def choose_model(
    store: Store, given: Recognizer | str | Path | None, false_match_rate: float
) -> tuple[Recognizer, str]:
    """The recogniser, and what to record of it: a shipped name or a full path, where known."""
    shipped = shipped_models()
    if given is None:
        with store.transaction() as tables:
            given = tables.model_name or "default"
        if not _is_at_hand(given):
            raise StorageError(
                f"{store.label} uses the model {given}, which is not at hand. Name its file as the"
                " model, or move everybody to another: nasion gallery migrate --model default."
            )
    if isinstance(given, str | Path):
        name = str(given if given in shipped else Path(given).absolute())
        return Recognizer(given, false_match_rate=false_match_rate), name
    namesake = given.name in shipped and given.model_bytes != read_model(given.name)
    return given, f"{given.name} (not the shipped one)" if namesake else given.name


def follow_model(store: Store, recognizer: Recognizer, name: str, progress: Progress) -> None:
    """Keep up with the gallery's own model, if its weights were replaced or its file has moved.

    Raises:
        StorageError: This is another model. Only a migration changes that.
    """
    with store.transaction() as tables:
        own_id, own_name = tables.model_id, tables.model_name
    if own_id == recognizer.model_id:
        if _is_at_hand(name) and not _is_at_hand(own_name):
            with suppress(StorageError):  # A read-only gallery is told the path each time.
                reembed(store, recognizer, name, progress)
    elif own_name == name and _is_at_hand(name):
        reembed(store, recognizer, name, progress)
    elif own_id:
        raise StorageError(
            f"{store.label} uses a different model ({own_name}), and was left as it is. Name no"
            f" model to use that one, or move everybody: nasion gallery migrate --model {name}."
        )


def _is_at_hand(name: str) -> bool:
    return name in shipped_models() or (Path(name).is_absolute() and Path(name).is_file())
