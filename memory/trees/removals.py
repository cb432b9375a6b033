"""Remember the files and symbols that leave a repository's default branch.

A snapshot says which branch it is of only when it finishes. So a removal is noted as its batch
arrives, and counts once a snapshot of the default branch has finished without it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from posixpath import basename

from django.db.models import Q
from django_q.tasks import async_task

from memory.models import Removal, Symbol, Tree
from memory.models.upkeep import key_of_name, last_part
from memory.trees.schemas import FileInput

# What these define has names such as `MyModel`, which pages use for examples of their own.
_NOT_THE_PRODUCT = re.compile(
    r"(?:^|/)(?:tests?|__tests__|spec|t|examples?|demos?|samples?|docs?|vendor|third_party)/"
    r"|(?:^|/)(?:test_|conftest\.)|[._](?:test|spec)\.\w+$"
)


def note_removals(tree: Tree, removed: Sequence[str], changed: Sequence[FileInput]) -> None:
    """Note what a batch is about to take from a snapshot of the default branch."""
    if not (tree.repository_id and tree.learned_commit and tree.commit == tree.learned_commit):
        return
    rows = [
        Removal(tree=tree, path=path, digest=digest, key=key_of_name(basename(path)))
        for path, digest in tree.files.filter(path__in=removed).values_list("path", "digest")
    ]
    # A file that comes without an outline could not be read, and may still have its symbols.
    outlines = {file.path: file.outline.symbols for file in changed if file.outline}
    staying = {(path, symbol.name) for path, symbols in outlines.items() for symbol in symbols}
    paths = [path for path in (*removed, *outlines) if not _NOT_THE_PRODUCT.search(path)]
    symbols = Symbol.objects.filter(file__tree=tree, file__path__in=paths)
    rows += [
        Removal(tree=tree, path=path, symbol=name, key=key_of_name(last_part(name)))
        for path, name in set(symbols.values_list("file__path", "name")) - staying
    ]
    Removal.objects.bulk_create(rows, batch_size=1000)


def settle_removals(tree: Tree) -> None:
    """Confirm what a snapshot of the default branch lacks, and queue the search for its pages.

    Call it before `tree.learned_at` moves on, since that tells which files are new.
    """
    removals = tree.removals.all()
    if not removals.exists():
        return
    names = Symbol.objects.filter(file__tree=tree).values("name")
    removals.filter(Q(symbol="", path__in=tree.files.values("path")) | Q(symbol__in=names)).delete()
    pending = removals.filter(state=Removal.State.PENDING)
    if files := list(pending.filter(symbol="")):
        _find_destinations(tree, files)
        _follow_second_moves(tree, files)
    pending.update(state=Removal.State.NEW, commit=tree.commit)
    async_task("memory.tasks.check_removals", tree.brain_id)


def _find_destinations(tree: Tree, gone: list[Removal]) -> None:
    """Say where a file went if it alone shares its content, or else its name, with one new file."""
    is_new = Q(source__version=1, source__created_at__gt=tree.learned_at)
    new = list(tree.files.filter(is_new).values_list("path", "digest"))
    by_name = _grouped((basename(path), path) for path, _ in new)
    # A file that has no text, such as a picture, has no source to date it by.
    undated = tree.files.filter(source=None, digest__in={each.digest for each in gone})
    by_digest = _grouped((d, path) for path, d in [*new, *undated.values_list("path", "digest")])
    digests = Counter(each.digest for each in gone if each.digest not in ("", "excluded"))
    names = Counter(basename(each.path) for each in gone)
    for each in gone:
        name = basename(each.path)
        if digests[each.digest] == len(by_digest[each.digest]) == 1:
            each.moved_to = by_digest[each.digest][0]
        elif names[name] == len(by_name[name]) == 1:
            each.moved_to = by_name[name][0]
    Removal.objects.bulk_update(gone, ["moved_to"], batch_size=1000)


def _follow_second_moves(tree: Tree, gone: list[Removal]) -> None:
    destinations = {each.path: each.moved_to for each in gone}
    earlier = list(tree.removals.filter(moved_to__in=destinations))
    for each in earlier:
        each.moved_to = destinations[each.moved_to]
    Removal.objects.bulk_update(earlier, ["moved_to"], batch_size=1000)


def _grouped(pairs: Iterable[tuple[str, str]]) -> defaultdict[str, list[str]]:
    groups = defaultdict(list)
    for key, path in pairs:
        groups[key].append(path)
    return groups
