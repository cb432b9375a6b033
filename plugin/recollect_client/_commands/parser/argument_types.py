"""Check and convert the values of arguments."""

from argparse import ArgumentTypeError
from collections.abc import Callable
from datetime import date


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"give a date such as 2026-03-01, not {text!r}") from None


def count_up_to(largest: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not (text.isdecimal() and 1 <= int(text) <= largest):
            raise ArgumentTypeError(f"give a whole number from 1 to {largest}, not {text!r}")
        return int(text)

    return count


def thresholds(text: str) -> list[float]:
    try:
        values = [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        values = []
    if not (values and all(0 <= value <= 1 for value in values)):
        raise ArgumentTypeError(f"give numbers from 0 to 1, as in 0.2,0.35, not {text!r}")
    return values


def encoding(name: str) -> str:
    """Check an argument. For a ValueError, argparse names this function in its message."""
    try:
        b"\0\0\0\0".decode(name)
    except LookupError as error:
        raise ValueError from error
    return name
