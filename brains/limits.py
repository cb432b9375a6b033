"""How deep and how large any JSON from a caller may be, whatever its schema."""

from brains.errors import Invalid, TooLarge

DEEPEST = 100
MOST_VALUES = 500_000
TOO_DEEP = f"The JSON is nested too deeply: the limit is {DEEPEST} levels. Flatten it."


def check_extent(value: object) -> None:
    """Level by level, so that it can run ahead of everything that recurses."""
    level, count = [value], 0
    for _ in range(DEEPEST + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return
        count += sum(map(len, containers))
        if count > MOST_VALUES:
            raise TooLarge(f"The JSON holds more than {MOST_VALUES:,} values. Send it in parts.")
        level = [
            v for each in containers for v in (each.values() if isinstance(each, dict) else each)
        ]
    raise Invalid(TOO_DEEP)
