"""Ctrl-C, SIGTERM and SIGHUP: three ways of asking us to stop."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


class StopRequest:
    """Notes a signal for later, so that none lands between starting a process and noting it."""

    def __init__(self) -> None:
        self.signal_number: int | None = None

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self.signal_number = number

    def __bool__(self) -> bool:
        return self.signal_number is not None


class Terminal:
    """Notices a closed terminal without SIGHUP, which a parent such as make may keep to itself."""

    def __init__(self) -> None:
        self._was_in_foreground = False

    def has_hung_up(self) -> bool:
        try:
            self._was_in_foreground = os.tcgetpgrp(0) == os.getpgrp()
        except OSError:
            return self._was_in_foreground and _heeds_hang_up()
        return False


@contextmanager
def on_stop_signals(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if _heeds_hang_up():
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, former in previous.items():
            signal.signal(number, former)


def _heeds_hang_up() -> bool:
    return signal.getsignal(signal.SIGHUP) != signal.SIG_IGN  # nohup means what it says.
