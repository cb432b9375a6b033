"""What a change of a JSON Schema would break. In doubt, a change counts as a break."""

import json
from math import inf

_UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_NOTES = {"title", "description", "examples", "deprecated", "writeOnly", "$defs", "discriminator"}
_PARTS = {"properties", "required", "items", "additionalProperties", "propertyNames"}
_UNDERSTOOD = {*_UPPER, *_LOWER, *_NOTES, *_PARTS, "type", "enum", "const", "default"}


class Comparison:
    """An input must take all that it took. An output may gain only fields and enum values."""

    def __init__(self, old_root, new_root, *, is_input):
        self._old_root, self._new_root, self._is_input = old_root, new_root, is_input
        self._open = set()

    def breaks(self, old, new, place):
        pair = json.dumps([old, new])
        if pair in self._open:  # A schema that holds itself.
            return []
        self._open.add(pair)
        found = list(self._compare(old, new, place))
        self._open.remove(pair)
        return found

    def _compare(self, old, new, place):
        olds, news = _options(old, self._old_root), _options(new, self._new_root)
        if self._is_input and _default(old) not in (None, _default(new)):
            yield f"{place}: its default changed"
        # Whatever may be sent must fit one of the options of the side that receives it.
        for sent in olds if self._is_input else news:
            attempts = [
                list(self._alike(*((sent, taken) if self._is_input else (taken, sent)), place))
                for taken in (news if self._is_input else olds)
                if _covers(taken, sent)
            ]
            kind = sent.get("type", "anything")
            verb = "no longer takes" if self._is_input else "may now be"
            yield from min(attempts, key=len, default=[f"{place}: {verb} {kind}"])

    def _alike(self, old, new, place):
        if self._is_input:
            yield from _narrowings(old, new, place)
        # Such as `pattern` and `format`. An input may drop one, and an output may gain one.
        for keyword in sorted(set(new if self._is_input else old) - _UNDERSTOOD):
            if old.get(keyword) != new.get(keyword):
                yield f"{place}: its {keyword} changed"
        yield from self._fields(old, new, place)
        for keyword, suffix in (("items", "[]"), ("propertyNames", " keys")):
            if keyword in old or keyword in new:
                yield from self.breaks(old.get(keyword, {}), new.get(keyword, {}), place + suffix)
        others = old.get("additionalProperties", True), new.get("additionalProperties", True)
        if others != (True, True):
            yield from self.breaks(*others, f"{place}.*")

    def _fields(self, old, new, place):
        fields = new.get("properties", {})
        for name, field in old.get("properties", {}).items():
            if name in fields:
                yield from self.breaks(field, fields[name], f"{place}.{name}")
            else:
                yield f"{place}.{name}: removed"
        was, now = set(old.get("required", ())), set(new.get("required", ()))
        for name in sorted(now - was if self._is_input else (was - now) & set(fields)):
            yield f"{place}.{name}: now {'required' if self._is_input else 'optional'}"


def _options(schema, root):
    """The alternatives that a schema allows, each free of references and of one type at most."""
    if isinstance(schema, bool):
        return [{}] if schema else []
    rest = dict(schema)
    if reference := rest.pop("$ref", None):
        target = root
        for step in reference.split("/")[1:]:
            target = target[step]
        return _options(target | rest, root)
    if options := rest.pop("anyOf", None) or rest.pop("oneOf", None):
        return [each for option in options for each in _options(rest | option, root)]
    if isinstance(rest.get("type"), list):
        return [each for kind in rest["type"] for each in _options(rest | {"type": kind}, root)]
    if "enum" in rest:
        values = rest.pop("enum")
        return [rest | {"const": value} for value in values]
    return [rest]


def _default(schema):
    return (
        json.dumps(schema["default"]) if isinstance(schema, dict) and "default" in schema else None
    )


def _covers(taken, sent):
    kinds = (taken.get("type"), sent.get("type"))
    return kinds[0] in (None, kinds[1]) or kinds == ("number", "integer")


def _narrowings(old, new, place):
    if "const" in new and old.get("const", ...) != new["const"]:
        yield f"{place}: no longer takes {old.get('const', 'every value')!r}"
    for keyword in _UPPER:
        if new.get(keyword, inf) < old.get(keyword, inf):
            yield f"{place}: its {keyword} fell to {new[keyword]}"
    for keyword in _LOWER:
        if new.get(keyword, -inf) > old.get(keyword, -inf):
            yield f"{place}: its {keyword} rose to {new[keyword]}"
