"""Recall's delay and the rate of indexing, each beside its yardstick in the same run."""

import time
from itertools import islice
from pathlib import Path
from statistics import mean, median, quantiles

import psycopg

from config.launcher.cluster import DATABASE, USER
from config.launcher.postgres import embedded_cluster
from config.settings_static import DEFAULT_EMBEDDING_MODEL
from memory.embeddings.onnx import OnnxModel, find_model
from memory.language.terms import terms_of
from tests.benchmarks.datasets import read_cosqa, read_locomo
from tests.benchmarks.peer import running_peer
from tests.benchmarks.retrieval import refs_in, share_found
from tests.benchmarks.stack import Brain, filled_brain, running_stack
from tests.benchmarks.technical_text import technical_sentences

SIZES = (10_000, 100_000)
PASSAGES_PER_SOURCE = 100
LONG_PROMPT_CHARACTERS = 1000

BARE_BM25 = """
    WITH term AS (
        SELECT term, ln(1 + (%(size)s - sum(entries) + 0.5) / (sum(entries) + 0.5))::float8 AS idf
        FROM memory_termcount WHERE term = ANY(%(terms)s) GROUP BY term
    )
    SELECT entry_id FROM term JOIN memory_posting USING (term) GROUP BY entry_id
    ORDER BY sum(idf * frequency * 2.2::float8 / (frequency + 0.48::float8 + length / 25::float8))
    DESC LIMIT 100
"""
BARE_NEAREST = """
    SELECT entry_id FROM memory_embedding WHERE dimensions = 384
    ORDER BY vector::halfvec(384) <#> %s::halfvec(384) LIMIT 100
"""


def timed(function, *arguments, **options):
    began = time.perf_counter()
    result = function(*arguments, **options)
    return result, time.perf_counter() - began


def in_milliseconds(seconds):
    return f"p50 {median(seconds) * 1000:.1f} ms, p95 {quantiles(seconds, n=20)[-1] * 1000:.1f} ms"


def against_peer(options):
    """The two take turns, query by query, so that both meet the same machine."""
    ours, theirs = [], []
    with running_stack() as server, running_peer() as peer:
        for collection in read_locomo(options.data):
            brain = filled_brain(server, collection)
            peer.add(collection)
            for query, relevant in collection.questions:
                answer, seconds = timed(brain, "memory.recall", query=query)
                ours.append((share_found(refs_in(answer), relevant), seconds))
                refs, seconds = peer.search(collection.name, query)
                theirs.append((share_found(refs, relevant), seconds))
    medians = []
    for name, results in (("Recollect, over HTTP", ours), ("mem0ai, in process", theirs)):
        shares, seconds = zip(*results, strict=True)
        medians.append(median(seconds))
        print(f"{name}: R@10 {mean(shares):.3f}, {in_milliseconds(seconds)}")
    print(f"Ratio of the medians: {medians[0] / medians[1]:.2f}")


def at_scale(options):
    """Both sizes stay up, and are asked in turn."""
    stored, spare = stored_and_spare_sentences(spare=2000)
    prompts = short_and_long_prompts(options.data, spare)
    homes = [options.keep and options.keep.absolute() / str(size) for size in SIZES]
    with running_stack(homes[0]) as small, running_stack(homes[1]) as large:
        brains = [
            fill(server, stored[:: SIZES[-1] // size])
            for server, size in zip((small, large), SIZES, strict=True)
        ]
        host = embedded_cluster(large.home.resolve()).socket_folder
        with psycopg.connect(host=str(host), user=USER, dbname=DATABASE, autocommit=True) as db:
            db.execute("SET jit = off; SET hnsw.ef_search = 100")
            for name, queries in prompts.items():
                print(name)
                _compare(brains, db, _bare_model(threads=2), queries)


def stored_and_spare_sentences(*, spare):
    sentences = list(islice(technical_sentences(), SIZES[-1] + spare))
    assert len(sentences) == SIZES[-1] + spare, f"Only {len(sentences)} sentences are installed."
    return sentences[: SIZES[-1]], sentences[SIZES[-1] :]


def short_and_long_prompts(data, spare):
    short = [query for query, _ in next(read_cosqa(data)).questions][:300]
    long = [" ".join(spare[n : n + 20])[:LONG_PROMPT_CHARACTERS] for n in range(0, 2000, 20)]
    return {"Short prompts": short, "Long prompts": long}


def _bare_model(*, threads):
    return OnnxModel(find_model(DEFAULT_EMBEDDING_MODEL, Path(".cache/models")), threads)


def fill(server, sentences):
    brain = Brain(server, "scale")
    if brain("source.list", limit=1)["items"]:
        server.wait_until_idle(7200)
        print(f"Using the {brain('index.status')['done']:,} passages that were kept")
        return brain
    sample = sentences[:: len(sentences) // 2000]
    bare = len(sample) / timed(_bare_model(threads=1).embed, sample, is_urgent=False)[1]
    began = time.perf_counter()
    for start in range(0, len(sentences), PASSAGES_PER_SOURCE):
        turns = [{"text": text} for text in sentences[start : start + PASSAGES_PER_SOURCE]]
        brain("source.import", title=f"Part {start}", turns=turns)
    server.wait_until_idle(7200)
    rate = len(sentences) / (time.perf_counter() - began)
    print(
        f"Indexed {len(sentences):,} passages of {mean(map(len, sentences)):.0f} characters at "
        f"{rate:.0f} a second: {rate / bare:.2f} of the embedder's {bare:.0f}",
        flush=True,
    )
    return brain


def _compare(brains, db, model, queries):
    def ask_bare(query):
        db.execute(BARE_BM25, {"size": SIZES[-1], "terms": terms_of(query)}, prepare=False)
        vector = model.embed([query], is_urgent=True)[0]
        db.execute(BARE_NEAREST, [str(vector.tolist())], prepare=False)

    small, large, bare = [], [], []
    for query in queries:
        small.append(timed(brains[0], "memory.recall", query=query)[1])
        # Whichever goes second finds the pages in the cache, so they swap.
        steps = [(large, lambda q: brains[1]("memory.recall", query=q)), (bare, ask_bare)]
        for times, ask in steps[:: 1 if len(small) % 2 else -1]:
            times.append(timed(ask, query)[1])
    for name, times in ((f"{SIZES[0]:,}", small), (f"{SIZES[1]:,}", large), ("bare", bare)):
        print(f"  {name}: {in_milliseconds(times)}")
    print(
        f"  At {SIZES[1]:,}: {median(large) / median(bare):.2f} times the bare queries, "
        f"{median(large) / median(small):.2f} times its own at {SIZES[0]:,}"
    )
