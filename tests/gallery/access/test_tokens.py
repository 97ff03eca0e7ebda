import pytest

from nasion import NasionError
from nasion.gallery import ConflictError, Gallery, NotEnrolledError


def test_another_program_makes_and_revokes_a_token(gallery, location):
    with Gallery(location) as other:
        secret = other.create_token("door", "identify")
        other.create_token("Admin", "administer")
        token = gallery.check_token(secret)
        assert (token.name, token.role) == ("door", "identify")
        assert [token.name for token in gallery.tokens()] == ["Admin", "door"]
        assert [gallery.check_token(wrong) for wrong in ("", secret[:-1], "\ud800\0")] == [None] * 3
        other.revoke_token("door")
        assert gallery.check_token(secret) is None


def test_slips_are_refused(gallery):
    gallery.create_token("door", "enrol")
    with pytest.raises(ConflictError):
        gallery.create_token("Door", "administer")
    with pytest.raises(NasionError, match="role"):
        gallery.create_token("desk", "root")
    with pytest.raises(NotEnrolledError):
        gallery.revoke_token("desk")


def test_a_secret_is_never_stored_and_a_token_never_copied(tmp_path):
    with Gallery(tmp_path / "a.db") as gallery, Gallery(tmp_path / "b.db") as other:
        secret = gallery.create_token("front-door", "administer")
        gallery.export_to(tmp_path / "backup.db")
        other.import_from(tmp_path / "a.db")
        assert other.tokens() == []
    assert secret[7:].encode() not in (tmp_path / "a.db").read_bytes()
    assert b"front-door" not in (tmp_path / "backup.db").read_bytes()
