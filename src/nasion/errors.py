"""The errors that a user's input can cause."""


class NasionError(Exception):
    """Something about the input is wrong; the message names the cause and the mend."""


class NoFaceError(NasionError):
    """The scan holds no face that can be used."""
