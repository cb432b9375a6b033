"""mem0ai, the peer that recall is compared with. It runs in an environment of its own."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from config.settings_static import DEFAULT_EMBEDDING_MODEL
from memory.embeddings.onnx import find_model

_CACHE = Path(__file__).resolve().parents[2] / ".cache"
_HOME = _CACHE / "peer"
_PYTHON = _HOME / "venv" / "bin" / "python"
_LANGUAGE = _HOME / "spacy"
_DRIVER = Path(__file__).with_name("peer_driver.py")
_PACKAGES = [
    "mem0ai==2.2.1",
    "fastembed==0.10.0",
    "langchain==1.7.1",
    "qdrant-client==1.21.0",
    "spacy==3.8.21",
]
# spaCy's models are not on PyPI.
_LANGUAGE_PACKAGE = "spacy-model-en_core_web_sm=3.8.0"


class Peer:
    def __init__(self, process):
        self._process = process

    def add(self, collection):
        """Make a store for the collection, with a memory for each turn or text."""
        self._ask(action="add", store=collection.name, memories=list(_memories(collection)))

    def search(self, collection_name, query):
        """The refs of the first ten results, and the seconds taken inside the peer's process."""
        answer = self._ask(action="search", store=collection_name, query=query)
        return answer["refs"], answer["seconds"]

    def check(self):
        self._ask(action="check")

    def _ask(self, **request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        if line := self._process.stdout.readline():
            return json.loads(line)
        raise SystemExit(f"mem0ai stopped; see above. To install it anew, delete {_HOME}.")


@contextmanager
def running_peer():
    _install()
    model = find_model(DEFAULT_EMBEDDING_MODEL, _CACHE / "models")
    with tempfile.TemporaryDirectory() as scratch:
        env = {
            "PATH": os.defpath,
            "HOME": scratch,
            "TMPDIR": scratch,
            "PYTHONPATH": str(next(_LANGUAGE.rglob("en_core_web_sm/__init__.py")).parents[1]),
            "MEM0_TELEMETRY": "False",
            "HF_HUB_OFFLINE": "1",
        }
        # -P: this folder's modules, such as datasets.py, would hide packages of the same name.
        command = [_PYTHON, "-P", _DRIVER, model.weights, model.tokenizer]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=env, cwd=scratch, **pipes) as process:
            try:
                peer = Peer(process)
                peer.check()
                yield peer
            finally:
                process.kill()


def _memories(collection):
    """A turn carries its speaker's name, as it does in Recollect's index."""
    for source in collection.sources:
        if "turns" in source:
            yield from ((t["ref"], f"{t['speaker']}: {t['text']}") for t in source["turns"])
        else:
            yield source["ref"], source["text"]


def _install():
    stamp, wanted = _HOME / "installed", " ".join([*_PACKAGES, _LANGUAGE_PACKAGE])
    if stamp.exists() and stamp.read_text() == wanted:
        return
    conda = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None)
    if conda is None:
        raise SystemExit("mem0ai's keyword search needs a spaCy model. Install micromamba first.")
    print(f"Installing mem0ai in {_HOME}", file=sys.stderr, flush=True)
    shutil.rmtree(_HOME, ignore_errors=True)
    create = ["create", "--yes", "--quiet", "--no-deps", "--override-channels", "-c", "conda-forge"]
    for command in (
        [sys.executable, "-m", "venv", _HOME / "venv"],
        [_PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *_PACKAGES],
        [conda, *create, "--prefix", _LANGUAGE, _LANGUAGE_PACKAGE],
    ):
        subprocess.run(command, check=True, stdout=sys.stderr)
    stamp.write_text(wanted)
