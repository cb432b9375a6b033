"""Edits, from the two ways in which Codex and OpenCode write them down."""

from recollect_client._activity import Activity, Edit

_FILE_HEADS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ")
_MOVE = "*** Move to: "


def edits_of_patch(patch: str) -> list[Activity]:
    """For the `*** Begin Patch` format, which may cover several files."""
    files: list[tuple[str, list[str]]] = []
    for line in patch.replace("\r\n", "\n").split("\n"):
        if line.startswith(_FILE_HEADS):
            files.append((line.partition(": ")[2].strip(), []))
        elif files and line.startswith(_MOVE):
            files.append((line.removeprefix(_MOVE).strip(), []))
        elif files:
            files[-1][1].append(line)
    return [_edit(path, lines) for path, lines in files]


def edit_of_diff(path: str, diff: str) -> Edit:
    """For a unified diff of one file. Its head ends at the first hunk."""
    return _edit(path, f"\n{diff}".partition("\n@@")[2].replace("\r\n", "\n").split("\n"))


def _edit(path: str, lines: list[str]) -> Edit:
    before, after = ("\n".join(line[1:] for line in lines if line[:1] == sign) for sign in "-+")
    return Edit(path, before, after, original="")
