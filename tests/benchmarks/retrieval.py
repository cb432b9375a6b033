"""R@10: the mean share of a question's labelled evidence among the first ten results."""

from statistics import mean

from tests.benchmarks.datasets import read_cosqa, read_locomo
from tests.benchmarks.stack import Brain, running_stack


def locomo(options):
    measure(list(read_locomo(options.data)))


def cosqa(options):
    measure(list(read_cosqa(options.data)))


def measure(collections):
    shares = []
    with running_stack() as server:
        for collection in collections:
            brain = Brain(server, collection.name)
            for source in collection.sources:
                brain("source.import", **source)
            server.wait_until_idle(1800)
            for query, relevant in collection.questions:
                items = brain("memory.recall", query=query)["items"]
                found = {citation["ref"] for item in items for citation in item["citations"]}
                shares.append(len(found & relevant) / len(relevant))
    print(f"R@10 {mean(shares):.3f} over {len(shares)} questions")
