"""Snapshots that were stored under format version 1."""

from importlib import import_module

from django.apps import apps

from memory.models import Claim, Entry, File
from tests.support.trees import SHOP, snapshot

MIGRATION = import_module("memory.migrations.0013_upgrade_documents")


def test_what_a_snapshot_left_out_stays_out_of_a_teammates(writer, teammate):
    names = ("README.md", "hr/pay.md", "hr/2026/bonus.md", "docs/a.md", "docs/[draft].md")
    snapshot(writer.api, dict.fromkeys(names, "Text"))
    File.objects.exclude(path__in=["README.md", "docs/a.md"]).update(digest="excluded")

    MIGRATION.keep_excludes(apps, None)

    assert teammate.api("tree.open", repository=SHOP)["excludes"] == ["docs/[[]draft].md", "hr"]


def test_a_nested_instruction_file_gets_its_folder(writer):
    snapshot(writer.api, {"web/AGENTS.md": "- Always run the tests with vitest."})
    Claim.objects.update(folder="")
    Entry.objects.update(folder="")

    MIGRATION.give_instructions_their_folders(apps, None)

    assert set(Claim.objects.values_list("folder", flat=True)) == {"web"}
    assert set(Entry.objects.filter(claim=None).values_list("folder", flat=True)) == {"web"}
