"""Numbers in the text of scan files, read several times faster than NumPy reads them."""

import numpy as np

from nasion.arrays import Array
from nasion.geometry.jit import kernel
from nasion.scans.files import damaged

LINE_FEED, RETURN, SPACE, COMMA = b"\n\r ,"
_PLUS, _MINUS, _POINT, _ZERO, _NINE, _SEMICOLON = b"+-.09;"
_E, _I, _N = b"ein"
_NAN, _INF = int.from_bytes(b"nan"), int.from_bytes(b"inf")
_LOWER_CASE = 0x20
_POWERS_OF_TEN = 10.0 ** np.arange(309)


def as_characters(text: bytes | memoryview) -> Array:
    """The text's bytes with a final line feed, on which every scan for a number stops."""
    ended = text if text[-1:] == b"\n" else b"".join([text, b"\n"])
    return np.frombuffer(memoryview(ended).toreadonly(), np.uint8)


def read_numbers(text: bytes | memoryview, at_most: int) -> Array:
    """The first numbers, float64, of a text that holds only numbers and white space."""
    values = np.empty(min(at_most, len(text) // 2 + 1))
    count = _fill_numbers(as_characters(text), values)
    if count < 0:
        raise damaged("it has something else where a number belongs")
    return values[:count]


@kernel
def _fill_numbers(text: Array, values: Array) -> int:
    at = count = 0
    while at < len(text) and count < len(values):
        if text[at] <= SPACE:
            at += 1
            continue
        values[count], end = number_at(text, at)
        if end == at or text[end] > SPACE:
            return -1
        at, count = end, count + 1
    return count


@kernel
def number_at(text: Array, start: int) -> tuple[float, int]:
    """The number at `start` and where it ends, which is `start` if there is none.

    A comma serves as a decimal mark, since exporters follow their user's locale.
    """
    sign = -1.0 if text[start] == _MINUS else 1.0
    at = start + (text[start] == _MINUS or text[start] == _PLUS)
    letter = text[at] | _LOWER_CASE
    if letter == _N or letter == _I:  # noqa: SIM109
        return _hole_at(text, start, at)
    mantissa = exponent = digits = 0
    in_fraction = False
    while True:
        if _ZERO <= text[at] <= _NINE:
            digits += 1
            if mantissa < 10**17:
                mantissa = mantissa * 10 + (text[at] - _ZERO)
                exponent -= in_fraction
            else:
                exponent += not in_fraction
        elif (text[at] == _POINT or text[at] == COMMA) and not in_fraction:
            in_fraction = True
        else:
            break
        at += 1
    if digits == 0:
        return 0.0, start
    if text[at] | _LOWER_CASE == _E:
        power, end = integer_at(text, at + 1)
        if end == at + 1:
            return 0.0, start
        exponent, at = exponent + power, end
    scale = _POWERS_OF_TEN[min(abs(exponent), 308)]
    return sign * (mantissa * scale if exponent > 0 else mantissa / scale), at


@kernel
def integer_at(text: Array, start: int) -> tuple[int, int]:
    """Like `number_at` for a whole number, whose size is capped at 2**40."""
    first = at = start + (text[start] == _MINUS or text[start] == _PLUS)
    value = 0
    while _ZERO <= text[at] <= _NINE:
        value = min(value * 10 + (text[at] - _ZERO), 2**40)
        at += 1
    return -value if text[start] == _MINUS else value, at if at > first else start


@kernel
def _hole_at(text: Array, start: int, at: int) -> tuple[float, int]:
    """NaN for any spelling of "nan" or "inf", such as Windows' "-nan(ind)"."""
    word = 0
    for letter in text[at : at + 3]:
        word = word << 8 | letter | _LOWER_CASE
    if word not in (_NAN, _INF):
        return 0.0, start
    while text[at] > SPACE and text[at] != _SEMICOLON:
        at += 1
    return np.nan, at


@kernel
def ends_line(character: int) -> bool:
    """Whether the character is a line feed or a carriage return."""
    return (character == LINE_FEED) | (character == RETURN)


@kernel
def skip_blanks(text: Array, at: int) -> int:
    """The next place that is not blank, or else the line's end."""
    while text[at] <= SPACE and not ends_line(text[at]):
        at += 1
    return at


@kernel
def line_end(text: Array, at: int) -> int:
    """Where the line ends."""
    while not ends_line(text[at]):
        at += 1
    return at
