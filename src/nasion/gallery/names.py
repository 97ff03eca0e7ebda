"""What a person's name may be."""

import unicodedata

from nasion.errors import NasionError

MAX_NAME_LENGTH = 200


def clean_name(name: str) -> str:
    """The name as it is stored: trimmed, and in Unicode NFC so that one spelling is one name."""
    name = unicodedata.normalize("NFC", name.strip())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise NasionError(f"A name has 1 to {MAX_NAME_LENGTH} characters, not {len(name)}.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise NasionError(f"The name {name!r} holds a control character; leave it out.")
    if name in (".", ".."):
        raise NasionError(f"{name!r} cannot be a name, since URLs reserve it; choose another.")
    return name
