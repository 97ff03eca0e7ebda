"""What a name may be, which names count as one, and how names are searched and sorted."""

import re
import unicodedata

from nasion.errors import NasionError

MAX_NAME_LENGTH = 200

# Besides the format characters: joiners, variation selectors and fillers that draw nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
# Letters that Unicode does not decompose, and punctuation that people type in several ways.
_PLAIN = str.maketrans(
    dict(zip("øłđðħıæœþ", [*"olddhi", "ae", "oe", "th"], strict=True))
    | dict.fromkeys("'‘’ʼʻ`´", "")
    | dict.fromkeys(",-‐–", " ")
)


def clean_name(name: str, what: str = "name") -> str:
    """The name as it is stored: trimmed, and in Unicode NFC so that one spelling is one name."""
    name = unicodedata.normalize("NFC", name.strip())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise NasionError(f"The {what} needs 1 to {MAX_NAME_LENGTH} characters, not {len(name)}.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise NasionError(f"The {what} {name!r} holds a control character; leave it out.")
    if name in (".", ".."):
        raise NasionError(f"{name!r} cannot be the {what}, since URLs reserve it; choose another.")
    return name


def folded(name: str) -> str:
    """The same for two names that differ only by case, spacing or invisible characters."""
    if not name.isascii():
        name = "".join(c for c in _BLANK.sub("", name) if unicodedata.category(c) != "Cf")
        name = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    return " ".join(name.lower().split())


def plain(text: str) -> str:
    """`folded`, without accents or apostrophes: the form that is searched and sorted."""
    text = folded(text)
    if not text.isascii():
        letters = unicodedata.normalize("NFD", text)
        text = unicodedata.normalize("NFC", "".join(c for c in letters if not _is_accent(c)))
    return text.translate(_PLAIN)


def _is_accent(character: str) -> bool:
    """Other scripts' combining marks are vowels, or make another letter."""
    return "\u0300" <= character <= "\u036f"
