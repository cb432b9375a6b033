"""The client reads what real servers and proxies send."""

import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from recollect_client._local.http import post_json
from recollect_client.client import Client, RecollectError
from tests.plugin.gateway import Gateway, refuse

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"transfer-encoding: Chunked\r\n\r\n"


@pytest.fixture(scope="module")
def peer():
    with Gateway() as gateway:
        yield gateway


@pytest.fixture
def certificate(tmp_path):
    """A file with a self-signed certificate for localhost, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (path := tmp_path / "localhost.pem").write_bytes(signed.public_bytes(Encoding.PEM) + private)
    return path


@pytest.fixture(params=["local", "remote"])
def url(request, peer, monkeypatch):
    """An address at which `peer` answers: its own, or another machine's, as its proxy."""
    if request.param == "local":
        return peer.url
    monkeypatch.setenv("http_proxy", peer.url)
    monkeypatch.setenv("no_proxy", "")
    return "http://brain.example"


def ask(peer, url, answer):
    peer.fault = lambda handler, request: handler.wfile.write(answer) or True
    return post_json(url, {}, timeout=30)


@pytest.mark.parametrize(
    "answer",
    [
        OK + b'content-length: 8\r\n\r\n{"a": 1}and more',
        CHUNKED + b'3;note\r\n{"a\r\n5\r\n": 1}\r\n0\r\n\r\n',
        b'HTTP/1.0 200\n\n{"a": 1}',
        b"HTTP/1.1 100 Continue\r\n\r\n" + OK + b'\r\n{"a": 1}',
    ],
    ids=["length", "chunks", "until-closed", "interim"],
)
def test_every_way_of_framing_an_answer_is_read(peer, url, answer):
    assert ask(peer, url, answer) == {"a": 1}


def test_an_address_keeps_its_query(peer, url):
    ask(peer, f"{url}/mcp?results=text", OK + b"\r\n{}")
    assert peer.requests[-1].path.endswith("/mcp?results=text")


@pytest.mark.parametrize(
    "answer",
    [b"", b"SSH-2.0\r\n", OK + b"Content-Length: 9\r\n\r\n{}", CHUNKED + b"2\r\n{}\r\n"],
    ids=["nothing", "not-http", "short", "no-last-chunk"],
)
def test_a_broken_answer_is_not_taken_for_a_whole_one(peer, url, answer):
    with pytest.raises(RecollectError) as failure:
        ask(peer, url, answer)

    assert failure.value.code == "unreachable"


def test_a_redirect_is_reported_and_not_followed(peer, url):
    with pytest.raises(RecollectError, match="redirects to /elsewhere"):
        ask(peer, url, b"HTTP/1.1 302 Found\r\nLocation: /elsewhere\r\n\r\n")


@pytest.mark.parametrize("scheme", ["http", "HTTP"])
def test_a_brains_name_is_quoted_and_a_refusal_keeps_its_details(peer, scheme):
    peer.fault = refuse(429, headers={"Retry-After": "70"})

    with pytest.raises(RecollectError) as refusal:
        Client(peer.url.replace("http", scheme), "café/1", "a-token").call("memory.list", kind="é")

    assert (refusal.value.status, refusal.value.retry_after) == (429, 70)
    assert peer.requests[-1] == ("/api/brains/caf%C3%A9%2F1/memory/list", {"kind": "é"})


@pytest.mark.parametrize(
    "url",
    [
        *("ftp://localhost", "http://me:pw@localhost", "http://localhost:0"),
        *("http://localhost:99999", "http://"),
    ],
)
def test_an_unusable_address_is_refused_before_anything_is_sent(url):
    with pytest.raises(RecollectError, match="address must look like"):
        post_json(url, {}, timeout=30)


@pytest.mark.parametrize("is_local", [True, False])
def test_https_sends_only_to_a_trusted_certificate_for_its_name(certificate, monkeypatch, is_local):
    monkeypatch.setattr("recollect_client._local.http.is_loopback", lambda url: is_local)
    monkeypatch.setenv("no_proxy", "*")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with Gateway() as secure:
        secure.socket = context.wrap_socket(secure.socket, server_side=True)
        secure.fault = refuse(200, b'{"a": 1}')
        url = f"https://localhost:{secure.server_port}"

        with pytest.raises(RecollectError, match="certificate verify failed"):
            post_json(url, {}, timeout=30)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with pytest.raises(RecollectError, match="mismatch"):
            post_json(url.replace("localhost", "127.0.0.1"), {}, timeout=30)

        assert post_json(url, {}, timeout=30) == {"a": 1}
        assert len(secure.requests) == 1


def test_a_loopback_address_is_never_sent_to_a_proxy(peer, monkeypatch):
    with Gateway() as proxy:
        proxy.fault = refuse(502)
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")

        assert ask(peer, peer.url, OK + b'\r\n{"a": 1}') == {"a": 1}
        assert proxy.requests == []
