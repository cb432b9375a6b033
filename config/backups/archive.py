"""The backup file: a ZIP of a manifest and each table's rows (docs/reference/files.md#backup).

Ledgers and exports are opened in the same way, with the functions at the end.
"""

import base64
import getpass
import hashlib
import json
import os
import secrets
import sys
import tempfile
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Literal
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from pydantic import AwareDatetime, BaseModel, Field

from config import env
from config.launcher.errors import LaunchError
from recollect_client._shared.files import try_to_lock

_VERSION = 1
_ENCRYPTED_VERSION = 2
_MANIFEST = "manifest.json"
_CHUNK_BYTES = 1 << 20
# What zipfile raises, according to which byte is wrong.
_ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, OSError)
_LEAST_CHARACTERS = 12
_DRAFT_PREFIX = ".recollect-draft-"


class Table(BaseModel):
    columns: list[str]
    sha256: str


class Manifest(BaseModel):
    format: Literal["recollect-backup"] = "recollect-backup"
    version: int = _VERSION
    recollect_version: str
    created_at: AwareDatetime
    secret_key: str = Field(min_length=1, repr=False)
    migrations: list[str] = Field(min_length=1)
    tables: dict[str, Table]
    sequences: dict[str, int]
    indexes: dict[str, str]


class _EncryptedManifest(BaseModel):
    format: Literal["recollect-backup"] = "recollect-backup"
    version: int = _ENCRYPTED_VERSION
    salt: str
    sealed: str  # The manifest, as a Fernet token.


@contextmanager
def writing(path: Path, passphrase: str = "") -> Iterator["Writer"]:
    with open_to_write(path) as file, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        yield Writer(archive, passphrase)


@contextmanager
def reading(path: Path) -> Iterator["Backup"]:
    with open_to_read(path) as file:
        yield Backup(path, file)


class Writer:
    def __init__(self, archive: ZipFile, passphrase: str) -> None:
        self._archive, self._salt = archive, secrets.token_bytes(16)
        self._cipher = _cipher_for(passphrase, self._salt) if passphrase else None

    def add_rows(self, table: str, rows: Iterable[bytes | memoryview]) -> str:
        """Write a table's rows, and return their checksum."""
        digest, pending = hashlib.sha256(), bytearray()
        with self._archive.open(_member(table), "w", force_zip64=True) as member:
            for row in rows:
                pending += row
                if len(pending) >= _CHUNK_BYTES:
                    digest.update(pending)
                    member.write(self._encrypt(bytes(pending)))
                    pending.clear()
            digest.update(pending)
            member.write(self._encrypt(bytes(pending)))
        return digest.hexdigest()

    def add_manifest(self, manifest: Manifest) -> None:
        text = manifest.model_dump_json(indent=2)
        if self._cipher:
            sealed = self._cipher.encrypt(text.encode()).decode()
            encrypted = _EncryptedManifest(salt=self._salt.hex(), sealed=sealed)
            text = encrypted.model_dump_json(indent=2)
        self._archive.writestr(_MANIFEST, text)

    def _encrypt(self, chunk: bytes) -> bytes:
        """Return a chunk as one line of ciphertext. The manifest's checksum protects the order."""
        return self._cipher.encrypt(zlib.compress(chunk, 1)) + b"\n" if self._cipher else chunk


class Backup:
    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self.path = path
        self._cipher: Fernet | None = None
        with self._reporting_damage():
            self._archive = ZipFile(file)
            fields = json.loads(self._archive.read(_MANIFEST))
            version = fields.get("version") if isinstance(fields, dict) else None
            if isinstance(version, int) and version > _ENCRYPTED_VERSION:
                raise LaunchError(
                    f"{path} has backup format {version}, and this Recollect reads up to "
                    f"{_ENCRYPTED_VERSION}. Nothing was changed. Upgrade Recollect."
                )
            if version == _ENCRYPTED_VERSION:
                fields = self._decrypt_manifest(_EncryptedManifest.model_validate(fields))
            self.manifest = Manifest.model_validate(fields)

    def rows(self, table: str) -> Iterator[bytes]:
        """Yield a table's rows in chunks, and then check their checksum."""
        digest = hashlib.sha256()
        with self._reporting_damage(), self._archive.open(_member(table)) as member:
            chunks = iter(lambda: member.read(_CHUNK_BYTES), b"")
            if cipher := self._cipher:
                chunks = (zlib.decompress(cipher.decrypt(line.rstrip())) for line in member)
            for chunk in chunks:
                digest.update(chunk)
                yield chunk
            if digest.hexdigest() != self.manifest.tables[table].sha256:
                raise BadZipFile

    def verify(self) -> None:
        for table in self.manifest.tables:
            for _ in self.rows(table):
                pass

    def _decrypt_manifest(self, manifest: _EncryptedManifest) -> object:
        self._cipher = _cipher_for(_passphrase(), bytes.fromhex(manifest.salt))
        try:
            return json.loads(self._cipher.decrypt(manifest.sealed))
        except InvalidToken:
            raise LaunchError(
                f"That passphrase does not open {self.path}. Nothing was changed."
            ) from None

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except (*_ZIP_ERRORS, ValueError, InvalidToken):
            # Without its cause, which could quote the key.
            raise LaunchError(
                f"{self.path} is damaged, cut short, or not a file from `recollect backup`. "
                "Nothing was changed. Copy it again, or use another backup."
            ) from None


def _member(table: str) -> str:
    return f"tables/{table}.tsv"


def _cipher_for(passphrase: str, salt: bytes) -> Fernet:
    # Keyboards differ in how they compose an accent.
    typed = unicodedata.normalize("NFKC", passphrase).encode(errors="surrogateescape")
    return Fernet(base64.urlsafe_b64encode(Scrypt(salt, 32, n=2**17, r=8, p=1).derive(typed)))


def _passphrase() -> str:
    return env.backup_passphrase() or _ask("Passphrase: ")


def new_passphrase() -> str:
    """Return the passphrase for a new backup, from the environment or asked for twice."""
    chosen = _passphrase()
    if len(chosen) < _LEAST_CHARACTERS:
        raise LaunchError(f"Choose a passphrase of at least {_LEAST_CHARACTERS} characters.")
    if not env.backup_passphrase() and _ask("Passphrase again: ") != chosen:
        raise LaunchError("The two passphrases differ. No backup was made.")
    return chosen


@cache  # A restore opens its file twice.
def _ask(prompt: str) -> str:
    if not sys.stdin.isatty():
        raise LaunchError(f"An encrypted backup needs its passphrase. Set {env.BACKUP_PASSPHRASE}.")
    return getpass.getpass(prompt)


def open_to_read(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except OSError as error:
        raise LaunchError(
            f"Cannot read {path}: {error.strerror}. Check its name and its permissions."
        ) from error


@contextmanager
def open_to_write(path: Path) -> Iterator[IO[bytes]]:
    """Open an `atomic_file`, and report its failure in one line."""
    try:
        with atomic_file(path) as file:
            yield file
    except OSError as error:
        raise LaunchError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Check its folder, its permissions and the free space on its disk."
        ) from error


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """Yield a 0600 file that gets its name only once all of it is on the disk.

    This is for what is too large for `write_private`, which takes its content from memory.
    """
    for earlier in path.parent.glob(f"{_DRAFT_PREFIX}*"):
        with suppress(OSError), earlier.open("r+b") as file:
            if try_to_lock(file.fileno()):  # Its writer was killed.
                earlier.unlink()
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=_DRAFT_PREFIX)
    try:
        with os.fdopen(descriptor, "wb") as target:
            with suppress(OSError):  # Not every file system has locks.
                try_to_lock(descriptor)
            yield target
            target.flush()
            os.fsync(descriptor)
            Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    with suppress(OSError):  # Not every file system can sync a folder.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
