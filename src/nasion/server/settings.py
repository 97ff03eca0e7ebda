"""What an operator chooses about the service."""

import re
from dataclasses import dataclass, field

from nasion.errors import NasionError
from nasion.parallel import core_count
from nasion.scans import Camera


@dataclass(frozen=True)
class Settings:
    """Tokens and limits.

    Attributes:
        token: The bearer token that may do everything.
        identify_token: One that may only identify and verify, and sees no scores.
        camera: For depth frames whose request names none.
        max_upload_mb: The largest request, in millions of bytes.
        max_queue: Requests that may be arriving, waiting or running at once.
        workers: Requests that run at once.
        stall_s: How long an upload may pause.
    """

    token: str = field(repr=False)
    identify_token: str | None = field(default=None, repr=False)
    camera: Camera | None = None
    max_upload_mb: float = 128
    max_queue: int = 64
    workers: int = field(default_factory=core_count)
    stall_s: float = 30

    def __post_init__(self) -> None:
        for token in (self.token, self.identify_token):
            if token is not None and not re.fullmatch(r"[!-~]+", token):
                raise NasionError("A token must be printable ASCII with no spaces; choose another.")
        if self.token == self.identify_token:
            raise NasionError("The identify token equals the full one; give each its own value.")
