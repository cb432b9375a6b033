"""Names for a hook's annotations, whose own modules take longer to import than the whole hook.

Type checkers see the real names. At run time, small stand-ins take their place.
"""

__all__ = [
    "TYPE_CHECKING",
    "Any",
    "Callable",
    "Iterator",
    "Match",
    "NamedTuple",
    "Pattern",
    "Protocol",
]

TYPE_CHECKING = False

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from re import Match, Pattern
    from typing import Any, NamedTuple, Protocol
else:
    Any = Protocol = object
    # These appear only in annotations, where any class that takes a subscript will do.
    Callable = Iterator = Match = Pattern = tuple

    class NamedTuple(tuple):
        """Unlike `collections.namedtuple`, this compiles no code for each class."""

        def __init_subclass__(cls):
            cls._fields = cls.__match_args__ = tuple(cls.__annotations__)
            cls._field_defaults = {
                name: value for name, value in vars(cls).items() if name in cls._fields
            }
            for index, name in enumerate(cls._fields):
                setattr(cls, name, property(lambda self, index=index: self[index]))

        def __new__(cls, *values, **named):
            rest, known = cls._fields[len(values) :], cls._field_defaults | named
            if len(values) > len(cls._fields) or not named.keys() <= set(rest) <= known.keys():
                raise TypeError(f"{cls.__name__} takes {', '.join(cls._fields)}")
            return super().__new__(cls, (*values, *(known[name] for name in rest)))

        def _asdict(self):
            return dict(zip(self._fields, self, strict=True))

        def _replace(self, **changes):
            return type(self)(**self._asdict() | changes)
