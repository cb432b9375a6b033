"""A skill with a script, and the people whose consent it needs."""

import base64

from brains.models import Token

LOGO = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff\xfe"


def lint_skill(says="clean"):
    """The arguments of `skills.publish`."""
    return {
        "files": {
            "SKILL.md": "---\nname: lint\ndescription: Lint it.\n---\n\nRun scripts/lint.sh.\n",
            "scripts/lint.sh": f"#!/bin/sh\necho {says}\n",
        },
        "files_base64": {"assets/logo.png": base64.b64encode(LOGO).decode()},
    }


def approve(call, name="lint"):
    """Approve the latest revision, as someone who has just read it."""
    shown = call("skills.inspect", name=name)
    return call("skills.approve", name=name, revision=shown["revision"], digest=shown["digest"])


def opt_in(person, caller, *, browser=None):
    device = Token.objects.get(pk=caller.id).device_id
    page = f"/brains/{person.brain.slug}/skill-scripts/"
    return (browser or person.browser).post(page, {"device": device, "opt_in": ""})
