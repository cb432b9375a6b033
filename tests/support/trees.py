"""Snapshots and indexed folders, as the client would send them."""

import base64
from hashlib import sha256

from recollect_client._indexing.outlines import outline_of
from recollect_client._shared.file_kinds import LANGUAGES, extension_of
from tests.support.sessions import SHOP, run_jobs


def _file(path, text):
    if language := LANGUAGES.get(extension_of(path)):
        body = {"outline": outline_of(language, text)}
    else:
        body = {"content_base64": base64.b64encode(text.encode()).decode()}
    return {"path": path, "digest": sha256(text.encode()).hexdigest(), **body}


def snapshot(caller, files, repository=SHOP, **finish):
    finish = {"commit": "c0ffee1", "branch": "main", "is_default_branch": True} | finish
    return _send(caller, caller("tree.open", repository=repository), files, finish)


def index_folder(caller, files):
    return _send(caller, caller("tree.open", folder_key="notes", root="notes"), files, {})


def _send(caller, tree, files, finish):
    changed = [_file(path, text) for path, text in files.items()]
    caller("tree.update", id=tree["id"], files=changed, removed=[*tree["files"].keys() - files])
    finished = caller("tree.finish", id=tree["id"], **finish)
    run_jobs()
    return finished | {"id": tree["id"]}
