"""R@10, the mean share of a question's labelled evidence among the first ten results, and silence.

Each data set's questions are off topic for the other one.
"""

from statistics import mean

from tests.benchmarks.datasets import read_cosqa, read_locomo
from tests.benchmarks.stack import filled_brain, running_stack


def locomo(options):
    measure(list(read_locomo(options.data)), off_topic=list(read_cosqa(options.data)))


def cosqa(options):
    measure(list(read_cosqa(options.data)), off_topic=list(read_locomo(options.data)))


def refs_in(answer):
    return {citation["ref"] for item in answer["items"] for citation in item["citations"]}


def share_found(refs, relevant):
    return len(relevant.intersection(refs)) / len(relevant)


def measure(collections, off_topic):
    strangers = [query for collection in off_topic for query, _ in collection.questions]
    shares, without_model, silences = [], [], []
    with running_stack() as server:
        for number, collection in enumerate(collections):
            brain = filled_brain(server, collection)
            for query, relevant in collection.questions:
                shares.append(share_found(refs_in(brain("memory.recall", query=query)), relevant))
                answer = brain("memory.recall", query=query, channels=["exact", "keyword", "graph"])
                without_model.append(share_found(refs_in(answer), relevant))
            for query in strangers[number :: len(collections)]:
                silences.append(not brain("memory.recall", query=query)["items"])
    print(f"R@10 {mean(shares):.3f} over {len(shares)} questions")
    print(f"R@10 {mean(without_model):.3f} without the semantic channel")
    print(f"{mean(silences):.1%} of {len(silences)} off-topic queries return nothing")
