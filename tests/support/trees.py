"""Snapshots, as the client would send them."""

import base64
from hashlib import sha256

from recollect_client._file_kinds import LANGUAGES, extension_of
from recollect_client._indexing.outlines import outline_of
from tests.support.sessions import SHOP, run_jobs


def _file(path, text):
    if language := LANGUAGES.get(extension_of(path)):
        body = {"outline": outline_of(language, text)}
    else:
        body = {"content_base64": base64.b64encode(text.encode()).decode()}
    return {"path": path, "digest": sha256(text.encode()).hexdigest(), **body}


def snapshot(caller, files, **finish):
    tree = caller("tree.open", repository=SHOP)
    changed = [_file(path, text) for path, text in files.items()]
    caller("tree.update", id=tree["id"], files=changed, removed=[*tree["files"].keys() - files])
    finish = {"commit": "c0ffee1", "branch": "main", "is_default_branch": True} | finish
    finished = caller("tree.finish", id=tree["id"], **finish)
    run_jobs()
    return finished | {"id": tree["id"]}
