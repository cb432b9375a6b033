"""What a hook's modules need of `typing`, which takes longer to import than all of them together.

Type checkers see the real names. At run time, small stand-ins take their place.
"""

from operator import itemgetter

__all__ = ["TYPE_CHECKING", "Any", "NamedTuple", "Protocol"]

TYPE_CHECKING = False

if TYPE_CHECKING:
    from typing import Any, NamedTuple, Protocol
else:
    Any = Protocol = object

    class NamedTuple(tuple):
        """Unlike `collections.namedtuple`, this compiles no code for each class."""

        def __init_subclass__(cls):
            cls._fields = cls.__match_args__ = tuple(cls.__annotations__)
            cls._field_defaults = {
                name: value for name, value in vars(cls).items() if name in cls._fields
            }
            for index, name in enumerate(cls._fields):
                setattr(cls, name, property(itemgetter(index)))

        def __new__(cls, *values, **named):
            rest, known = cls._fields[len(values) :], cls._field_defaults | named
            if len(values) > len(cls._fields) or not named.keys() <= set(rest) <= known.keys():
                raise TypeError(f"{cls.__name__} takes {', '.join(cls._fields)}")
            return super().__new__(cls, (*values, *(known[name] for name in rest)))

        def _asdict(self):
            return dict(zip(self._fields, self, strict=True))

        def _replace(self, **changes):
            return type(self)(**self._asdict() | changes)
