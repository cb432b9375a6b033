"""Runs in mem0ai's environment: `peer_driver.py WEIGHTS TOKENIZER`, a JSON request on each line."""

import json
import logging
import sys
import tempfile
import time
import warnings
from pathlib import Path

import fastembed
import numpy as np
import onnxruntime
import spacy
from langchain_core.embeddings import Embeddings
from tokenizers import Tokenizer

DIMENSIONS = 384
USER = "benchmark"
# English function words. fastembed would fetch such a list from a hub repository.
STOP_WORDS = """
    a about above after again against all am an and any are aren as at be because been before being
    below between both but by can couldn d did didn do does doesn doing don down during each few
    for from further had hadn has hasn have haven having he her here hers herself him himself his
    how i if in into is isn it its itself just ll m me more most my myself no nor not now o of off
    on once only or other our ours ourselves out over own re s same she should shouldn so some such
    t than that the their theirs them themselves then there these they this those through to too
    under until up ve very was wasn we were weren what when where which while who whom why will
    with won wouldn y you your yours yourself yourselves
"""


class MiniLM(Embeddings):
    """Run as Recollect runs it: two threads, 256 tokens, mean pooling."""

    def __init__(self, weights, tokenizer):
        self.tokenizer = Tokenizer.from_file(tokenizer)
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(256)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 2
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(weights, options)

    def embed_query(self, text):
        ids = np.array([self.tokenizer.encode(text).ids], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = self.session.run(None, feed)[0][0].mean(axis=0)
        return (mean / np.linalg.norm(mean)).tolist()

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


class Blind(MiniLM):
    """Gives every text the same vector, so that only keywords can tell memories apart."""

    def __init__(self):
        pass

    def embed_query(self, text):
        return [DIMENSIONS**-0.5] * DIMENSIONS


class OfflineBM25(fastembed.SparseTextEmbedding):
    def __init__(self, *arguments, **options):
        folder = tempfile.mkdtemp()
        Path(folder, "english.txt").write_text("\n".join(STOP_WORDS.split()))
        super().__init__(*arguments, **options, specific_model_path=folder)


class Fatal(logging.Handler):
    """When a part of mem0ai fails, it warns and goes on without, as a weaker baseline."""

    def emit(self, record):
        raise SystemExit(f"{record.name}: {record.getMessage()}")


def make_store(embedder, memories):
    from mem0 import Memory

    folder = tempfile.mkdtemp()
    qdrant = {"path": f"{folder}/qdrant", "embedding_model_dims": DIMENSIONS}
    store = Memory.from_config(
        {
            "embedder": {"provider": "langchain", "config": {"model": embedder}},
            "vector_store": {"provider": "qdrant", "config": qdrant},
            # It insists on a language model, which infer=False never calls.
            "llm": {"provider": "openai", "config": {"api_key": "unused"}},
            "history_db_path": f"{folder}/history.db",
        }
    )
    for ref, text in memories:
        store.add(text, user_id=USER, metadata={"ref": ref}, infer=False)
    return store


def search(store, query):
    began = time.perf_counter()
    results = store.search(query, filters={"user_id": USER}, top_k=10)["results"]
    seconds = time.perf_counter() - began
    return {"refs": [result["metadata"]["ref"] for result in results], "seconds": seconds}


def check_keywords():
    """Irregular plurals: finding them takes both spaCy's lemmas and BM25."""
    animals = {"mouse": "mice", "goose": "geese", "child": "children"}
    store = make_store(Blind(), [(one, f"We saw three {many}.") for one, many in animals.items()])
    for animal in animals:
        if search(store, f"a {animal}")["refs"][:1] != [animal]:
            raise SystemExit("mem0ai's keyword search does not work: it would be an unfair peer.")


def serve(embedder, answers):
    stores = {}
    for request in map(json.loads, sys.stdin):
        answer = {}
        if request["action"] == "check":
            check_keywords()
        elif request["action"] == "add":
            stores[request["store"]] = make_store(embedder, request["memories"])
        else:
            answer = search(stores[request["store"]], request["query"])
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    # Checked first, or mem0ai would try to download it.
    if not spacy.util.is_package("en_core_web_sm"):
        raise SystemExit("spaCy's en_core_web_sm is missing.")
    fastembed.SparseTextEmbedding = OfflineBM25
    warnings.filterwarnings("ignore", "Payload indexes have no effect")
    logging.getLogger("mem0").addHandler(Fatal(logging.WARNING))
    serve(MiniLM(*sys.argv[1:]), answers)
