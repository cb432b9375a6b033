import codecs
import csv
import io
import json
import unicodedata
from collections.abc import Iterable

from brains.activity.schemas import EventOutput

_COLUMNS = ("at", "user", "surface", "action", "target", "details", "summary")


def as_csv(events: Iterable[EventOutput]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(_COLUMNS)
    for event in events:
        at = event.at.isoformat(timespec="seconds")
        details = json.dumps(event.details, ensure_ascii=False)
        cells = (at, event.user or "", event.surface, event.action, event.target, details)
        writer.writerow(map(_as_text, (*cells, event.summary)))
    # Without the mark, Excel reads the file in the local code page.
    return codecs.BOM_UTF8 + text.getvalue().encode()


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula, full-width signs included."""
    start = unicodedata.normalize("NFKC", cell).lstrip()
    return f"'{cell}" if start.startswith(("=", "+", "-", "@")) else cell
