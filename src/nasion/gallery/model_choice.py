"""Which model a gallery uses, and the name by which it finds that model again."""

from pathlib import Path

from nasion.gallery.errors import StorageError
from nasion.gallery.storage.store import Store
from nasion.recognition import Recognizer, shipped_models
from nasion.recognition.model_file import read_model


def choose_model(
    store: Store, given: Recognizer | str | Path | None, false_match_rate: float
) -> tuple[Recognizer, str]:
    """The recogniser, and what to record of it: a shipped name or a full path, where known."""
    shipped = shipped_models()
    if given is None:
        with store.transaction():
            given = store.model_name or "default"
        if given not in shipped and not (Path(given).is_absolute() and Path(given).is_file()):
            raise StorageError(
                f"{store.database.label} uses the model {given}, which is not at hand. Name its"
                " file as the model, or name the model `default` to re-embed everybody with that."
            )
    if isinstance(given, str | Path):
        name = str(given if given in shipped else Path(given).absolute())
        return Recognizer(given, false_match_rate=false_match_rate), name
    namesake = given.name in shipped and given.model_bytes != read_model(given.name)
    return given, f"{given.name} (not the shipped one)" if namesake else given.name
