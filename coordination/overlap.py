from collections.abc import Iterable, Iterator


def overlapping(paths: Iterable[str], others: Iterable[str]) -> list[str]:
    """Those of `paths` that are one of `others`, or lie above or below one."""
    exact = set(others)
    above = {folder for other in exact for folder in _with_folders(other)}
    return [path for path in paths if path in above or not exact.isdisjoint(_with_folders(path))]


def _with_folders(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition("/")[0]
