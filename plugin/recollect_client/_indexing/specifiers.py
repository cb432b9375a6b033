"""What a source file imports, as written. The server works out which files that means."""

from collections.abc import Iterator

from tree_sitter import Node


def specifiers_in(language: str, root: Node) -> Iterator[str]:
    read = {"python": _python, "go": _go, "rust": _rust}.get(language, _script)
    pending = [root]
    while pending:
        node = pending.pop()
        yield from filter(None, read(node))
        pending += reversed(node.named_children)


def text_of(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def _python(node: Node) -> Iterator[str]:
    if node.type not in ("import_statement", "import_from_statement"):
        return
    module = text_of(node.child_by_field_name("module_name"))
    prefix = module if module.endswith(".") or not module else f"{module}."
    names = [
        name.child_by_field_name("name") or name for name in node.children_by_field_name("name")
    ]
    yield from [prefix + text_of(name) for name in names] or [module]


def _script(node: Node) -> Iterator[str]:
    if node.type in ("import_statement", "export_statement"):
        yield text_of(node.child_by_field_name("source"))[1:-1]
    elif node.type == "call_expression":
        function, arguments = map(node.child_by_field_name, ("function", "arguments"))
        if function and function.type in ("identifier", "import") and arguments:
            strings = [each for each in arguments.named_children[:1] if each.type == "string"]
            if text_of(function) in ("require", "import"):
                yield from (text_of(string)[1:-1] for string in strings)


def _go(node: Node) -> Iterator[str]:
    if node.type == "import_spec":
        yield text_of(node.child_by_field_name("path"))[1:-1]


def _rust(node: Node) -> Iterator[str]:
    if node.type == "mod_item" and not node.child_by_field_name("body"):
        yield f"self::{text_of(node.child_by_field_name('name'))}"
    elif node.type == "use_declaration" and (used := node.child_by_field_name("argument")):
        # Within an inline module, such as `mod tests`, `super` is this very file.
        is_nested = node.parent is not None and node.parent.type == "declaration_list"
        for path in _rust_paths(used):
            yield f"self{path[5:]}" if is_nested and path.startswith("super") else path


def _rust_paths(node: Node) -> Iterator[str]:
    if node.type == "use_list":
        yield from (path for child in node.named_children for path in _rust_paths(child))
    elif node.type == "scoped_use_list" and (listed := node.child_by_field_name("list")):
        prefix = text_of(node.child_by_field_name("path"))
        yield from (f"{prefix}::{path}" for path in _rust_paths(listed))
    else:
        yield text_of(node.child_by_field_name("path") if node.type == "use_as_clause" else node)
