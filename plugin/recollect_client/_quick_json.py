"""JSON by the C code behind `json`, without that package, whose import compiles patterns.

Whatever the C code does not take goes to `json` after all, so results and errors are the same.
"""

from recollect_client._typing import Any


class _Decoding:
    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


def loads(source: str | bytes) -> Any:
    try:
        text = (source if isinstance(source, str) else source.decode()).strip(" \t\r\n")
        value, end = __import__("_json").make_scanner(_Decoding)(text, 0)
        if end == len(text):
            return value
    except Exception:
        pass
    import json

    return json.loads(source)


def dumps(value: object) -> str:
    try:
        code = __import__("_json")
        # As `json.dumps` calls it by default: ASCII, no indent, unsorted, and NaN allowed.
        settings = (code.encode_basestring_ascii, None, ": ", ", ", False, False, True)
        return "".join(code.make_encoder({}, None, *settings)(value, 0))
    except Exception:
        import json

        return json.dumps(value)
