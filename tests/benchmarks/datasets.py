"""Readers for the public data sets. The labels are their authors' work."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass
class Collection:
    name: str
    sources: list[dict]  # Arguments of source.import.
    questions: list[tuple[str, set[str]]]  # Each with the refs that answer it.


def require(data, name):
    if data is None or not (data / name).exists():
        raise SystemExit(f'This needs {name}. Name its folder: make bench ARGS="--data DIR"')
    return data / name


def read_locomo(data):
    """One collection for each conversation, with the questions of categories 1 to 4."""
    for sample in json.loads(require(data, "locomo-dev.json").read_text()):
        conversation, sources = sample["conversation"], []
        for key, turns in conversation.items():
            if isinstance(turns, list):
                written = conversation[f"{key}_date_time"]
                at = datetime.strptime(written, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
                rows = [
                    {
                        "ref": t["dia_id"],
                        "speaker": t["speaker"],
                        "text": t["text"],
                        "at": at.isoformat(),
                    }
                    for t in turns
                ]
                sources.append({"title": key, "turns": rows})
        refs = {turn["ref"] for source in sources for turn in source["turns"]}
        questions = [
            (qa["question"], set(qa["evidence"]))
            for qa in sample["qa"]
            if qa["category"] <= 4 and qa["evidence"] and refs.issuperset(qa["evidence"])
        ]
        yield Collection(sample["sample_id"], sources, questions)


def read_cosqa(data):
    """One collection, with a source for each function."""

    def rows(name):
        with require(data, f"cosqa/{name}.jsonl").open() as lines:
            return [json.loads(line) for line in lines]

    sources = [
        {"title": row["id"], "ref": row["id"], "text": row["text"]} for row in rows("corpus")
    ]
    yield Collection("cosqa", sources, [(q["text"], set(q["relevant"])) for q in rows("queries")])
