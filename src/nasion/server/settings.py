"""What an operator chooses about the service."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from nasion.errors import NasionError
from nasion.parallel import core_count
from nasion.scans import Camera


@dataclass(frozen=True)
class Settings:
    """Tokens and limits. The gallery's named tokens are accepted as well as the two here.

    Attributes:
        token: A bearer token with the administer role.
        identify_token: One with the identify role.
        camera: For depth frames whose request names none.
        max_upload_mb: The largest request or WebSocket message, in millions of bytes.
        max_queue: Requests that may be arriving, waiting or running at once, and open WebSockets.
        workers: Requests with scans that run at once.
        stall_s: How long an upload or a WebSocket may pause.
        origins: Other sites whose pages may call the service, such as "https://example.org".
    """

    token: str | None = field(default=None, repr=False)
    identify_token: str | None = field(default=None, repr=False)
    camera: Camera | None = None
    max_upload_mb: float = 128
    max_queue: int = 64
    workers: int = field(default_factory=core_count)
    stall_s: float = 30
    origins: Sequence[str] = ()

    def __post_init__(self) -> None:
        for token in (self.token, self.identify_token):
            if token is not None and not re.fullmatch(r"[!-~]+", token):
                raise NasionError("A token must be printable ASCII with no spaces; choose another.")
        if self.token and self.token == self.identify_token:
            raise NasionError("The identify token equals the full one; give each its own value.")
        object.__setattr__(self, "origins", tuple(map(_as_browsers_send_it, self.origins)))

    @property
    def max_upload_bytes(self) -> int:
        return int(self.max_upload_mb * 1e6)


def _as_browsers_send_it(origin: str) -> str:
    if not re.fullmatch(r"https?://[a-z\d_.:\[\]-]+", plain := origin.lower().removesuffix("/")):
        raise NasionError(
            f"{origin!r} is not an origin; give a scheme and a host, as in https://example.org."
        )
    return plain.removesuffix(":443" if plain.startswith("https") else ":80")
