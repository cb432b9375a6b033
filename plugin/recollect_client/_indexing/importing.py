"""`recollect import`: each file becomes a source. One that fails does not stop the rest."""

import os
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from recollect_client._indexing import syncing
from recollect_client._indexing.syncing import LONGEST_PATH, FoundFile
from recollect_client._local.callers import Contributor, connection_to
from recollect_client._local.credentials import known_repository
from recollect_client._local.git import find_checkout
from recollect_client._local.workspace import find_workspace
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.read_guard import ReadGuard
from recollect_client._shared.terminal import counted, show, show_json, show_progress, tell

# These errors are about one file. Any other would fail for the next one too.
_FILE_STATUSES, _FILE_CODES = (400, 413), ("file", "refused", "binary")


def run(options: Namespace) -> int:
    brain = Contributor(connection_to(options.brain, os.getcwd()), options.brain)
    guard = ReadGuard()
    files = [file for path in options.paths for file in _expand(path, options.exclude, guard)]
    results = []
    for number, file in enumerate(files, 1):
        show_progress(f"Importing file {number} of {len(files)}")
        try:
            outcome = _import(brain, file, guard, options)
        except RecollectError as error:
            show_progress("")
            if error.code not in _FILE_CODES and error.status not in _FILE_STATUSES:
                raise
            tell(error.message if error.status else f"{file.relative} is skipped. {error}")
            outcome = {"error": error.message}
        for warning in outcome.get("warnings", ()):
            tell(f"{file.relative}: {warning}")
        results.append({"path": file.path, **outcome})
    show_progress("")
    failed = sum("error" in result for result in results)
    changed = sum(bool(result.get("changed")) for result in results)
    if options.json:
        show_json({"items": results})
    else:
        show(
            f"Imported {counted(changed, 'file')} into {brain}. "
            f"{len(results) - changed - failed} unchanged, {failed} skipped."
        )
    if changed:
        syncing.note_if_agent(brain)
    return int(bool(failed))


def _expand(given: str, excludes: list[str], guard: ReadGuard) -> Iterator[FoundFile]:
    path = os.path.abspath(os.path.expanduser(given))
    name, refusal = os.path.basename(path), guard.refusal(path)
    if refusal or not os.path.isdir(path):
        yield FoundFile(path, name, refusal)
        return
    for file in syncing.files_under(path, excludes, guard):
        yield file._replace(relative=f"{name}/{file.relative}")


def _import(
    brain: Contributor, file: FoundFile, guard: ReadGuard, options: Namespace
) -> dict[str, Any]:
    if file.problem:
        raise RecollectError("file", file.problem)
    content = syncing.encode(file.path, guard.read(file.path), options.encoding)
    ref, repository = _ref_and_repository(file, brain)
    name = syncing.sendable_name(file.relative)
    return brain.call(
        "source.import",
        title=(ref if repository else name)[-300:],
        ref=ref[-LONGEST_PATH:],
        filename=name[-LONGEST_PATH:],
        content_base64=content,
        modified_at=syncing.modified_at(file.path),
        repository=repository,
        environment=options.environment,
        encoding=options.encoding,
    )


def _ref_and_repository(file: FoundFile, brain: Contributor) -> tuple[str, str | None]:
    """Return a ref that only this file has, so that no namesake passes for a new version."""
    folder = os.path.realpath(os.path.dirname(file.path))
    path = os.path.join(folder, os.path.basename(file.path))
    workspace = find_checkout(folder) and find_workspace(folder, os.getcwd())
    if workspace and workspace.connection == brain.connection:
        repository = known_repository(workspace)
        if repository and (relative := workspace.relative_path(path)):
            return syncing.sendable_name(relative), repository
    return syncing.sendable_name(path.replace(os.sep, "/")), None
