from contextlib import suppress

import psutil


def megabytes(pid):
    """The PSS of a process and all its descendants, which counts shared pages once."""
    total = 0
    with suppress(psutil.Error):
        for process in (parent := psutil.Process(pid), *parent.children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total / 1e6
