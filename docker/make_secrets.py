"""`make_secrets.py FOLDER HOST:PORT`: generate those of the stack's secrets that are missing."""

import secrets
import sys
from pathlib import Path
from urllib.parse import quote

from recollect_client._shared.files import write_private


def make_secrets(folder: Path, database_address: str) -> None:
    for name in ("database_password", "owner_password", "metrics_token"):
        secret = secrets.token_urlsafe(32)
        write_private(folder / name, f"{secret}\n", durable=True, keep_existing=True)
    password = quote((folder / "database_password").read_text(encoding="utf-8").strip(), safe="")
    url = f"postgresql://recollect:{password}@{database_address}/recollect"
    write_private(folder / "database_url", f"{url}\n", durable=True)


if __name__ == "__main__":
    make_secrets(Path(sys.argv[1]), sys.argv[2])
