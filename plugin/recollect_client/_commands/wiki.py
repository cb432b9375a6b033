"""`recollect wiki import`: make pages of a folder or a zip."""

import os
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from uuid import UUID

from recollect_client._commands.output import show_result
from recollect_client._indexing.syncing import files_under
from recollect_client._local.callers import Person
from recollect_client._shared import page_files
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.file_kinds import extension_of
from recollect_client._shared.page_files import Folder
from recollect_client._shared.page_import import FolderImport
from recollect_client._shared.read_guard import ReadGuard, matches_any
from recollect_client._shared.terminal import counted, show_progress, tell

_PATHS_SHOWN = 10


def import_pages(options: Namespace) -> None:
    with _opened(os.path.expanduser(options.path), options.exclude) as folder:
        person = Person()
        parent = _page_id(person, options.parent) if options.parent else None
        run = FolderImport(person.call, folder, parent=parent, preview=options.preview)
        verb, done = "Checked" if options.preview else "Imported", 0
        try:
            for done, total in run.run():
                show_progress(f"{verb} {done} of {counted(total, 'page')}")
        except (RecollectError, KeyboardInterrupt):
            if done and not options.preview:
                tell(f"It stopped after {counted(done, 'page')}. Run it again to go on.")
            raise
        finally:
            show_progress("")
    report = run.report()
    show_result(options, report, "\n".join(_lines(report, str(person.connection))))


@contextmanager
def _opened(path: str, excludes: list[str]) -> Iterator[Folder]:
    guard, folder = ReadGuard(), Folder()
    if reason := guard.refusal(path):
        raise RecollectError("refused", f"{path} is not read. {reason}")
    if os.path.isdir(path):
        yield _in_folder(path, excludes, guard)
    elif not os.path.isfile(path):
        raise RecollectError("file", f"There is no folder or zip at {path}.")
    elif extension_of(path) in page_files.MARKDOWN:
        folder.add(os.path.basename(path), partial(guard.read, path))
        yield folder
    else:
        with open(path, "rb") as file:
            folder = page_files.read_zip(file)
            folder.files = {p: r for p, r in folder.files.items() if not matches_any(p, excludes)}
            yield folder


def _in_folder(root: str, excludes: list[str], guard: ReadGuard) -> Folder:
    if os.path.exists(os.path.join(root, "wiki", page_files.EXPORT_MARK)) and os.path.exists(
        os.path.join(root, "manifest.json")
    ):
        root = os.path.join(root, "wiki")
    # Looked for by name, because git often ignores them.
    folder = Folder(marks={m for m in page_files.MARKS if os.path.exists(os.path.join(root, m))})
    for file in files_under(root, excludes, guard):
        folder.add(file.relative, partial(guard.read, file.path), file.problem)
    return folder


def _page_id(person: Person, page: str) -> str:
    with suppress(ValueError):
        return str(UUID(page))
    try:
        return str(person.call("page.inspect", slug=page, backlinks_limit=0)["id"])
    except RecollectError as error:
        if error.code != "not_found":
            raise
        message = f"The wiki has no page “{page}”. Create it first, or leave out --parent."
        raise RecollectError(error.code, message) from error


def _lines(report: dict[str, Any], brain: str) -> Iterator[str]:
    for item in report["items"]:
        if item["notes"] or (report["preview"] and item["outcome"] != "unchanged"):
            place = " / ".join([*item["folders"], item["title"]])
            yield _one_line(f"{item['outcome']:<10}{place} ({item['path']})")
            yield from (_one_line(f"{'':<12}{note}") for note in item["notes"])
    by_reason = defaultdict(list)
    for file in report["skipped"]:
        by_reason[file["reason"]].append(file["path"])
    for reason, paths in by_reason.items():
        yield f"Skipped {counted(len(paths), 'file')}. {reason}"
        yield from (_one_line(f"  {path}") for path in paths[:_PATHS_SHOWN])
        if len(paths) > _PATHS_SHOWN:
            yield f"  and {len(paths) - _PATHS_SHOWN} more, which --json lists"
    yield (
        f"{'Would create' if report['preview'] else 'Created'} "
        f"{counted(report['created'], 'page')} in {brain}. {report['updated']} updated, "
        f"{report['unchanged']} unchanged, {report['kept']} kept as they are in the wiki."
    )
    if report["preview"]:
        yield "Nothing was saved. Run it without --preview to import."


def _one_line(text: str) -> str:
    return text.replace("\n", " ")
