"""Read a source file's symbols and imports with tree-sitter.

Imports are given as written. The server works out which files they mean.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from tree_sitter import Language, Node, Parser

from recollect_client._shared.redaction.scrubbing import may_be_secret, redact, scrub

_GRAMMARS = {
    "typescript": ("tree_sitter_typescript", "language_typescript"),
    "tsx": ("tree_sitter_typescript", "language_tsx"),
}
# The grammars' names for definitions do not clash, so one table serves all of them.
_KINDS = {
    node_type: kind
    for kind, node_types in {
        "function": "function_definition function_declaration generator_function_declaration "
        "function_item function_signature_item macro_definition",
        "method": "method_definition method_declaration method_signature",
        "class": "class_definition class_declaration abstract_class_declaration",
        "type": "type_spec type_alias type_alias_declaration type_item struct_item union_item",
        "interface": "interface_declaration trait_item",
        "enum": "enum_declaration enum_item",
        "constant": "const_item static_item const_spec",
        "variable": "variable_declarator assignment",
    }.items()
    for node_type in node_types.split()
}
# These hold definitions without being one. An `impl` gives its type's name to what it holds.
_WRAPPERS = frozenset(
    """decorated_definition export_statement lexical_declaration variable_declaration
    type_declaration const_declaration expression_statement if_statement try_statement block
    else_clause""".split()  # noqa: SIM905
)
_HAS_MEMBERS = ("class", "interface")
_FUNCTION_VALUES = ("arrow_function", "function_expression", "generator_function")
# A literal is a number, a string or a truth value, or a sum or a list of those.
_LITERALS = frozenset(
    """integer float number true false none null nil string int_literal float_literal
    interpreted_string_literal raw_string_literal integer_literal string_literal boolean_literal
    """.split()  # noqa: SIM905
)
_OF_LITERALS = frozenset(
    """binary_operator binary_expression unary_operator unary_expression parenthesized_expression
    list tuple set array array_expression expression_list""".split()  # noqa: SIM905
)
_LONGEST_VALUE = 80
_COMMENT_MARK = re.compile(r"(?m)^\s*(?:/\*\*?|\*/|\*|//[/!]?|#) ?|\*/\s*$")
_BOILERPLATE = re.compile(r"(?i)copyright|licen[cs]e|eslint|@ts-|go:build|noqa|^!|coding[:=]")
_MOST_SYMBOLS, _MOST_IMPORTS = 2000, 1000


def outline_of(language: str, source: str) -> dict[str, Any]:
    """Return a source file's summary, symbols and imports, redacted and cut to length."""
    root = _parser(language).parse(source.encode()).root_node
    imports = dict.fromkeys(redact(name)[:300] for name in _imports(language, root))
    return {
        "summary": _shortened(_docstring(root) or _opening_comment(root), 600),
        "symbols": list(_symbols(root, ""))[:_MOST_SYMBOLS],
        "imports": list(imports)[:_MOST_IMPORTS],
    }


@cache
def _parser(language: str) -> Parser:
    module, function = _GRAMMARS.get(language, (f"tree_sitter_{language}", "language"))
    return Parser(Language(getattr(import_module(module), function)()))


def _symbols(parent: Node, owner: str) -> Iterator[dict[str, Any]]:
    for node in parent.named_children:
        body = node.child_by_field_name("body")
        if node.type in _WRAPPERS:
            yield from _symbols(node, owner)
        elif node.type == "impl_item" and body:
            yield from _symbols(body, _type_name(node.child_by_field_name("type")))
        elif symbol := _symbol(node, owner):
            yield symbol
            if symbol["kind"] in _HAS_MEMBERS and body:
                yield from _symbols(body, symbol["name"])


def _symbol(node: Node, owner: str) -> dict[str, Any] | None:
    kind = _KINDS.get(node.type)
    name = _text_of(node.child_by_field_name("name") or node.child_by_field_name("left"))
    if not (kind and re.fullmatch(r"[\w$#]+", name)):
        return None
    definition = node
    if kind == "variable":
        value = node.child_by_field_name("value")
        if value and value.type in _FUNCTION_VALUES:
            kind, definition = "function", value
        elif name.isupper() and not owner and (name[0] != "_" or _value_of(node, name)):
            kind = "constant"
        else:
            return None
    if receiver := node.child_by_field_name("receiver"):
        parameters = receiver.named_children
        owner = _type_name(parameters[0].child_by_field_name("type")) if parameters else ""
    body = definition.child_by_field_name("body")
    summary = _docstring(body) or _comment_above(node)
    constant = name[:200]
    if kind == "constant" and (literal := _value_of(node, name)):
        constant, summary = f"{constant} = {literal}", summary or _comment_beside(node)
    return {
        "name": (f"{owner}.{name}" if owner else name)[:200],
        "kind": "method" if owner and kind == "function" else kind,
        "line": node.start_point.row + 1,
        "signature": constant if kind == "constant" else _signature(node, body),
        "summary": _shortened(summary, 300 if owner else 600),
    }


def _value_of(constant: Node, name: str) -> str:
    """Return a constant's value if it is a short literal and surely no secret, or else ""."""
    value = constant.child_by_field_name("value") or constant.child_by_field_name("right")
    text = " ".join(_text_of(value).split())
    # In Go one declaration may name several constants, and any of them may be the secret.
    is_alone = len(constant.children_by_field_name("name")) < 2
    is_short = value and is_alone and len(text) <= _LONGEST_VALUE and _is_literal(value)
    return text if is_short and not may_be_secret(name, text) else ""


def _is_literal(node: Node) -> bool:
    if node.type in _OF_LITERALS:
        return all(map(_is_literal, node.named_children))
    return node.type in _LITERALS


def _signature(node: Node, body: Node | None) -> str:
    whole = node.text or b""
    head = whole[: body.start_byte - node.start_byte] if body else whole.partition(b"\n")[0]
    words = re.sub(r":\s*#.*", ":", head.decode(errors="replace"), flags=re.DOTALL)
    return _shortened(words.strip().rstrip("{:; "), 300)


def _type_name(node: Node | None) -> str:
    """Return a type's bare name: `*Cart[T]` and `shop::Cart<T>` are both Cart."""
    names = re.findall(r"\w+", re.split(r"[<\[]", _text_of(node))[0])
    return names[-1] if names else ""


def _docstring(body: Node | None) -> str:
    statements = [node for node in body.named_children if node.type != "comment"] if body else []
    if not statements or body is None or body.type not in ("module", "block"):
        return ""
    first = statements[0]
    string = first.named_children[0] if first.type == "expression_statement" else first
    parts = string.named_children if string.type == "string" else []
    return "".join(_text_of(part) for part in parts if part.type == "string_content")


def _comment_above(node: Node) -> str:
    while node.parent and node.parent.type in _WRAPPERS and node.parent.type != "block":
        if node.prev_named_sibling and node.prev_named_sibling.type != "decorator":
            break
        node = node.parent
    lines: list[str] = []
    while (above := node.prev_named_sibling) and above.end_point.row >= node.start_point.row - 1:
        is_trailing = (before := above.prev_named_sibling) and (
            "comment" not in before.type and before.end_point.row == above.start_point.row
        )
        if "comment" in above.type and not is_trailing:
            lines.insert(0, _text_of(above))
        elif above.type != "attribute_item":
            break
        node = above
    return _without_marks(lines)


def _comment_beside(node: Node) -> str:
    while not node.next_named_sibling and node.parent and node.parent.type in _WRAPPERS:
        node = node.parent
    after = node.next_named_sibling
    is_beside = after and "comment" in after.type and after.start_point.row == node.end_point.row
    return _without_marks([_text_of(after)]) if is_beside else ""


def _opening_comment(root: Node) -> str:
    lines: list[str] = []
    for node in root.named_children:
        if "comment" not in node.type:
            # One that touches a definition describes that, not the file.
            is_its_own = node.type in _KINDS or node.type in _WRAPPERS
            return "" if is_its_own and _comment_above(node) else _without_marks(lines)
        lines.append(_text_of(node))
    return _without_marks(lines)


def _without_marks(comments: list[str]) -> str:
    text = _COMMENT_MARK.sub("", "\n".join(comments)).strip()
    return "" if _BOILERPLATE.search(text) else text


def _shortened(text: str, limit: int) -> str:
    text = " ".join(scrub(text[: 20 * limit]).split())
    return text if len(text) <= limit else f"{text[: limit - 2].rpartition(' ')[0]} …"


def _imports(language: str, root: Node) -> Iterator[str]:
    readers = {"python": _python_imports, "go": _go_imports, "rust": _rust_imports}
    read, pending = readers.get(language, _script_imports), [root]
    while pending:
        node = pending.pop()
        yield from filter(None, read(node))
        pending += reversed(node.named_children)


def _text_of(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def _python_imports(node: Node) -> Iterator[str]:
    if node.type not in ("import_statement", "import_from_statement"):
        return
    module = _text_of(node.child_by_field_name("module_name"))
    prefix = module if module.endswith(".") or not module else f"{module}."
    imported = node.children_by_field_name("name")
    names = [_text_of(each.child_by_field_name("name") or each) for each in imported]
    yield from [prefix + name for name in names] or [module]


def _script_imports(node: Node) -> Iterator[str]:
    if node.type in ("import_statement", "export_statement"):
        yield _text_of(node.child_by_field_name("source"))[1:-1]
    elif node.type == "call_expression":
        function, arguments = map(node.child_by_field_name, ("function", "arguments"))
        if function and function.type in ("identifier", "import") and arguments:
            strings = [each for each in arguments.named_children[:1] if each.type == "string"]
            if _text_of(function) in ("require", "import"):
                yield from (_text_of(string)[1:-1] for string in strings)


def _go_imports(node: Node) -> Iterator[str]:
    if node.type == "import_spec":
        yield _text_of(node.child_by_field_name("path"))[1:-1]


def _rust_imports(node: Node) -> Iterator[str]:
    if node.type == "mod_item" and not node.child_by_field_name("body"):
        yield f"self::{_text_of(node.child_by_field_name('name'))}"
    elif node.type == "use_declaration" and (used := node.child_by_field_name("argument")):
        # Within an inline module, such as `mod tests`, `super` is this very file.
        is_nested = node.parent is not None and node.parent.type == "declaration_list"
        for path in _rust_paths(used):
            yield f"self{path[5:]}" if is_nested and path.startswith("super") else path


def _rust_paths(node: Node) -> Iterator[str]:
    if node.type == "use_list":
        yield from (path for child in node.named_children for path in _rust_paths(child))
    elif node.type == "scoped_use_list" and (listed := node.child_by_field_name("list")):
        prefix = _text_of(node.child_by_field_name("path"))
        yield from (f"{prefix}::{path}" for path in _rust_paths(listed))
    else:
        yield _text_of(node.child_by_field_name("path") if node.type == "use_as_clause" else node)
