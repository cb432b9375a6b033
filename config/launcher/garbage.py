"""Python's garbage collector, set for a process that imports a great deal."""

import atexit
import gc


def collect_garbage_seldom() -> None:
    """Spare this process most collections. Call it before Django is set up.

    Imports make hundreds of thousands of objects that all stay. Walking them again and again,
    and once more at exit, would take a quarter of a command's time.
    """
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
