"""Named bearer tokens. Only a hash of each is stored, and no backup holds even that."""

import hashlib
import secrets
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from nasion.errors import NasionError
from nasion.gallery.access.log import note
from nasion.gallery.errors import ConflictError, NotEnrolledError
from nasion.gallery.names import clean_name, folded
from nasion.gallery.storage.tables import Tables

ROLES = ("administer", "enrol", "identify")


@dataclass(frozen=True)
class Token:
    """A token, without its secret. The role is one of `ROLES`."""

    name: str
    role: str
    created_at: datetime


def create_token(tables: Tables, name: str, role: str) -> str:
    name, role = clean_name(name), "enrol" if role == "enroll" else role
    if role not in ROLES:
        raise NasionError(f"A token's role is one of {', '.join(ROLES)}, not {role!r}.")
    if any(folded(token.name) == folded(name) for token in list_tokens(tables)):
        raise ConflictError(f"There is a token named {name!r}; revoke it, or choose another name.")
    secret = f"nasion_{secrets.token_urlsafe(32)}"
    values = name, role, int(time.time()), _hash(secret)
    tables.run("INSERT INTO nasion_tokens VALUES (?, ?, ?, ?)", *values)
    note(tables, "token_created", detail=f"{name} ({role})")
    return secret


def revoke_token(tables: Tables, name: str) -> None:
    name = clean_name(name)
    if not _select(tables, "WHERE name = ?", name):
        raise NotEnrolledError(f"There is no token named {name!r}; check the spelling and case.")
    tables.run("DELETE FROM nasion_tokens WHERE name = ?", name)
    note(tables, "token_revoked", detail=name)


def list_tokens(tables: Tables) -> list[Token]:
    return sorted(_select(tables, ""), key=lambda token: folded(token.name))


def find_token(tables: Tables, secret: str) -> Token | None:
    return next(iter(_select(tables, "WHERE hash = ?", _hash(secret))), None)


def _select(tables: Tables, where: str, *values: str) -> list[Token]:
    rows = tables.run(f"SELECT name, role, created_at FROM nasion_tokens {where}", *values)
    return [Token(name, role, datetime.fromtimestamp(at, UTC)) for name, role, at in rows]


def _hash(secret: str) -> str:
    """A fast hash is enough, since the secret is 256 random bits."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
