"""Resolve import statements to a repository's own files. Other packages' are ignored."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from memory.models import Import, Tree
from recollect_client._shared.file_kinds import LANGUAGES, extension_of

_SCRIPT_ENDINGS = ["", ".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".d.ts"]
_RUST_PREFIXES = ("crate", "self", "super")
_FILES_OF_A_PACKAGE = 20


def link_imports(tree: Tree) -> None:
    """Resolve all of a tree's imports again, since a new file can change what an old one means."""
    files = list(tree.files.values_list("pk", "path", "specifiers"))
    ids = {path: pk for pk, path, _ in files}
    resolver = Resolver(ids)
    wanted = {
        (pk, ids[target])
        for pk, path, specifiers in files
        for specifier in specifiers
        for target in resolver.resolve(path, specifier)
        if target != path
    }
    rows = Import.objects.filter(file__tree=tree).values_list("file", "target", "pk")
    stored = {(file, target): pk for file, target, pk in rows}
    Import.objects.filter(pk__in=[stored[pair] for pair in stored.keys() - wanted]).delete()
    Import.objects.bulk_create(
        (Import(file_id=file, target_id=target) for file, target in wanted - stored.keys()),
        batch_size=2000,
    )


class Resolver:
    def __init__(self, paths: Collection[str]) -> None:
        self._paths = paths
        self._go_packages = defaultdict(list)
        for path in sorted(paths):
            if path.endswith(".go") and not path.endswith("_test.go"):
                self._go_packages[posixpath.dirname(path)].append(path)
        # Python imports start above a package that no other package holds.
        packages = {posixpath.dirname(p) for p in paths if p.endswith("/__init__.py")}
        self._python_roots = ["", *sorted({posixpath.dirname(p) for p in packages} - packages)]
        self._packages = packages

    def resolve(self, path: str, specifier: str) -> list[str]:
        folder = posixpath.dirname(path)
        match LANGUAGES.get(extension_of(path)):
            case "python":
                return self._first(self._python(folder, specifier))
            case "go":
                return self._go(specifier)
            case "rust":
                return self._first(self._rust(path, specifier))
        return self._first(self._script(folder, specifier))

    def _first(self, candidates: Iterable[str]) -> list[str]:
        normal = map(posixpath.normpath, candidates)
        return next(([path] for path in normal if path in self._paths), [])

    def _python(self, folder: str, specifier: str) -> Iterator[str]:
        """Yield candidate files. `from a import b` arrives as a.b, where b may be a name in a."""
        steps = specifier.lstrip(".").split(".")
        if dots := len(specifier) - len(specifier.lstrip(".")):
            roots = [posixpath.join(folder, *[".."] * (dots - 1))]
        else:
            roots = self._python_roots + ([] if folder in self._packages else [folder])
        for names in (steps, steps[:-1]):
            for root in roots if names or dots else ():
                module = posixpath.join(root, *names)
                yield from (f"{module}.py", posixpath.join(module, "__init__.py"))

    def _script(self, folder: str, specifier: str) -> Iterator[str]:
        if specifier.startswith(("@/", "~/")):
            bases = [posixpath.join(above, "src", specifier[2:]) for above in _upward(folder)]
        else:
            bases = [posixpath.join(folder, specifier)] if specifier.startswith(".") else []
        for base in bases:
            # TypeScript names the file that it compiles to.
            for stem in (base, base.removesuffix(".js").removesuffix(".jsx"), f"{base}/index"):
                yield from (stem + ending for ending in _SCRIPT_ENDINGS)

    def _go(self, specifier: str) -> list[str]:
        """Return the files of the longest tail that is a folder. The module's name is unknown."""
        steps = specifier.split("/")
        tails = ("/".join(steps[start:]) for start in range(1, len(steps)))
        package = next((t for t in tails if t in self._go_packages), None)
        return self._go_packages[package][:_FILES_OF_A_PACKAGE] if package else []

    def _rust(self, path: str, specifier: str) -> Iterator[str]:
        folder, name = posixpath.split(path)
        module = folder if name in ("mod.rs", "lib.rs", "main.rs") else path.removesuffix(".rs")
        steps = specifier.split("::")
        is_local = steps[0] in _RUST_PREFIXES
        while steps and steps[0] in _RUST_PREFIXES:
            if (prefix := steps.pop(0)) == "crate":
                module = self._crate_root(folder)
            elif prefix == "super":
                module = posixpath.dirname(module)
        for size in range(len(steps), 0, -1):
            stem = posixpath.join(module, *steps[:size])
            yield from (f"{stem}.rs", f"{stem}/mod.rs")
        if is_local:
            yield f"{module}.rs"
            yield from (posixpath.join(module, f"{root}.rs") for root in ("mod", "lib", "main"))

    def _crate_root(self, folder: str) -> str:
        for above in _upward(folder):
            if self._first(posixpath.join(above, name) for name in ("lib.rs", "main.rs")):
                return above
        return folder


def _upward(folder: str) -> Iterator[str]:
    yield folder
    while folder:
        yield (folder := posixpath.dirname(folder))
