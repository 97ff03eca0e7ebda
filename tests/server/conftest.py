from contextlib import ExitStack

import pytest
import trustme
from serving import serving

from nasion import Gallery, Recognizer
from nasion.demo import demo_scans


@pytest.fixture(scope="session")
def recognizer():
    return Recognizer()


@pytest.fixture(scope="session")
def frames():
    """Each generated person's depth frames. The first two of each match."""
    return list(demo_scans().values())


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    """The files of an authority, and of a certificate and key that it issued for loopback."""
    authority, folder = trustme.CA(), tmp_path_factory.mktemp("tls")
    issued = authority.issue_cert("127.0.0.1")
    files = folder / "authority.pem", folder / "certificate.pem", folder / "key.pem"
    blobs = authority.cert_pem, issued.cert_chain_pems[0], issued.private_key_pem
    for blob, file in zip(blobs, files, strict=True):
        blob.write_to_path(file)
    return files


@pytest.fixture(params=["sqlite", "postgres and tls"])
def site(request, tmp_path):
    """Where the gallery is, and the TLS files if there are any."""
    if request.param == "sqlite":
        return tmp_path / "people.db", None
    return request.getfixturevalue("new_postgres_url")(), request.getfixturevalue("tls")


@pytest.fixture
def gallery(site, recognizer):
    with Gallery(site[0], recognizer) as gallery:
        yield gallery


@pytest.fixture
def serve(gallery, site):
    """Starts a real server on loopback, and gives a client that has the full token."""
    with ExitStack() as stack:
        yield lambda **choices: stack.enter_context(serving(gallery, site[1], **choices))


@pytest.fixture
def client(serve):
    return serve()
