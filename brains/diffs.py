from difflib import unified_diff
from itertools import islice


def diff_of(old: str, new: str) -> str:
    """A unified diff without its two lines of file names, as `parts/diff.html` shows it."""
    return "\n".join(islice(unified_diff(old.splitlines(), new.splitlines(), lineterm=""), 2, None))
