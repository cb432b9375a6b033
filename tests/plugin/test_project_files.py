"""Which manifests, scripts and constants a snapshot reads, and what it keeps back of them."""

import base64

import pytest

from recollect_client._indexing.outlines import outline_of
from recollect_client._indexing.syncing import encode
from recollect_client._shared.file_kinds import Role, role_of


@pytest.mark.parametrize(
    ("role", "paths"),
    [
        (Role.MANIFEST, "pyproject.toml web/package.json go.mod requirements/dev.txt Cargo.toml"),
        (Role.CI, ".github/workflows/ci.yml .gitlab-ci.yml .circleci/config.yml Jenkinsfile"),
        (
            Role.TASKS,
            "Makefile justfile mise.toml tox.ini scripts/setup Dockerfile.dev compose.yaml",
        ),
        (Role.TOOL_SETTINGS, ".pre-commit-config.yaml tsconfig.json"),
        (None, "package-lock.json uv.lock go.sum requirements-lock.txt scripts/dump.sql data.json"),
        (None, "config/production.yml docs/Dockerfile.md scripts/.env scripts/sync.py"),
    ],
)
def test_a_file_is_known_by_its_path(role, paths):
    assert {path: role_of(path) for path in paths.split()} == dict.fromkeys(paths.split(), role)


def sent(text):
    return base64.b64decode(encode("compose.yaml", text.encode())).decode()


@pytest.mark.parametrize(
    "text",
    [
        "    POSTGRES_PASSWORD: Kestrel",
        "    POSTGRES_PASSWORD: Kestrel # for now\r",
        "    - MYSQL_PWD=Kestrel",
        "ENV DB_PASSWORD Kestrel",
        "ENV MODE=dev APP_SALT=Kestrel",
        "ARG NPM_TOKEN=Kestrel",
        "API_TOKEN ?= Kestrel",
        "export SIGNING_KEY := Kestrel",
        'psql "${DB_PASS:-Kestrel}"',
        "- name: DB_PASSWORD\n  value: Kestrel",
        "  deploy_key: |\n    one\n    Kestrel",
        "<password>Kestrel</password>",
        '{"port": "80", "authToken":"Kestrel"}',
        "DATABASE_URL: postgres://shop:Kestrel@db/shop",
        "curl -u deploy:Kestrel https://ci.example",
        "docker login -u deploy --password Kestrel",
        "docker login -u deploy -p Kestrel",
        "mysql -uroot -pKestrel shop",
        "# <private>Kestrel</private>",
    ],
)
def test_a_secret_among_settings_is_not_sent(text):
    once = sent(f"{text}\nport: 80\n")
    assert "Kestrel" not in once
    assert once.split("\n")[text.count("\n") + 1] == "port: 80"
    assert sent(once) == once


@pytest.mark.parametrize(
    "text",
    [
        "token: ${{ secrets.DEPLOY_TOKEN }}",
        "id-token: write",
        "persist-credentials: false",
        "secrets:\n  - database",
        '"jsonwebtoken": "^9.0.2",',
        '"next-auth": "4.24.5",',
        '"google-auth>=2.0",',
        "TOKEN_TTL=3600",
        'keywords = ["logging"]',
    ],
)
def test_ordinary_settings_are_sent_as_they_are(text):
    assert sent(text) == text


def signatures(language, source):
    return [symbol["signature"] for symbol in outline_of(language, source)["symbols"]]


@pytest.mark.parametrize(
    ("language", "source", "signature"),
    [
        ("python", "_WIDTH: int = 30", "_WIDTH = 30"),
        ("python", "MAX_TOKENS = 4 * 1024", "MAX_TOKENS = 4 * 1024"),
        ("python", 'REGIONS = (\n  "eu-west-1",\n)', 'REGIONS = ( "eu-west-1", )'),
        ("typescript", "export const TOKEN_TTL = -1", "TOKEN_TTL = -1"),
        ("go", 'package a\nconst defaultHost = "localhost"', 'defaultHost = "localhost"'),
        ("rust", "pub const RETRIES: u8 = 3;", "RETRIES = 3"),
    ],
)
def test_a_constant_has_its_short_literal(language, source, signature):
    assert signatures(language, source) == [signature]


@pytest.mark.parametrize(
    "source",
    [
        'SECRET_KEY = "plain"',
        'DBPASSWORD = "plain"',
        "ADMIN_PIN = 1234",
        'SALTS = ["a", "b"]',
        'STRIPE = "a8Kq2mZx9LpR4tVw"',
        'TENANT = "12345678-1234-1234-1234-12345678"',
        'URL = "postgres://shop:plain@db/shop"',
        'NOTE = "<private>plain</private>"',
        'CLIENT = connect("plain")',
        f'TEXT = "{"long " * 20}"',
    ],
)
def test_a_constant_that_may_be_a_secret_has_only_its_name(source):
    assert signatures("python", source) == [source.partition(" ")[0]]


def test_constants_declared_together_have_no_value():
    assert signatures("go", 'package a\nconst user, password = "shop", "plain"') == ["user"]


def test_the_comment_beside_a_constant_goes_only_with_its_value():
    symbols = outline_of("python", 'WAIT = 3  # Seconds.\nTOKEN = "a"  # It was "b".')["symbols"]
    assert [symbol["summary"] for symbol in symbols] == ["Seconds.", ""]
