"""The arguments of `recollect skills`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from recollect_client._arguments import add_command, add_host_option

if TYPE_CHECKING:
    from recollect_client.cli import Subparsers


def add_skill_commands(commands: Subparsers) -> None:
    skills = commands.add_parser("skills", help="list, install and publish the team's skills")
    verbs = skills.add_subparsers(dest="verb", required=True, metavar="VERB")

    add_command(verbs, "list", "list the Brain's skills", "_skills.catalogue.list_skills")
    add = add_command(verbs, "show", "print a skill", "_skills.catalogue.show_skill").add_argument
    add("name", metavar="NAME")
    add("path", metavar="FILE", nargs="?", help="one of its other files")

    summary = "copy the skills that apply here into the hosts' folders now"
    install = add_command(verbs, "install", summary, "_skills.pinning.install")
    install.add_argument("names", metavar="NAME", nargs="*", help="default: all")
    install.add_argument("--persist", action="store_true", help="keep them between sessions")
    add_host_option(install)
    summary = "unpin skills, and remove the copies that no session is using"
    uninstall = add_command(verbs, "uninstall", summary, "_skills.pinning.uninstall")
    uninstall.add_argument("names", metavar="NAME", nargs="*", help="default: all")

    summary = "publish skills or an AGENTS.md; needs the manager role"
    add = add_command(verbs, "publish", summary, "_skills.publishing.publish").add_argument
    add("paths", metavar="PATH", nargs="+", help="a folder, a folder of them, a zip or a file")
    add("--name", help="in place of the skill's own")
    add("--repository", metavar="REMOTE", help='limit it to this repository; "" lifts the limit')
    add("--environment", metavar="LABEL", help='limit it to this environment; "" lifts the limit')
    add("--preview", action="store_true", help="only say what would happen")
    add("--yes", action="store_true", help="publish the rest if something is refused")

    for verb, summary in (
        ("rollback", "publish an earlier revision again"),
        ("disable", "take a skill from every host"),
        ("enable", "offer a disabled skill again, or publish a draft"),
    ):
        add = add_command(verbs, verb, summary, "_skills.publishing.decide").add_argument
        add("name", metavar="NAME")
        if verb == "rollback":
            add("revision", metavar="REVISION", type=int)
