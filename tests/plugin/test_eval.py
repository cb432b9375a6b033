"""`recollect eval`. A scripted Brain gives known scores, and the real one checks the contract."""

import json

import pytest

from recollect_client._commands.evaluate.queries import read_queries
from recollect_client.cli import main
from recollect_client.client import RecollectError
from tests.plugin.gateway import Gateway

# For each query, the id, ref and similarity of its items.
ITEMS = {
    "rounding": [("noise", None, 0.9), ("claim", None, 0.8)],
    "queues": [("passage", "ops.md", 0.5)],
    "=weather": [("noise", None, 0.35)],
}
ROWS = [
    {"query": "rounding", "relevant": ["claim", "gone"]},
    {"query": "queues", "relevant": ["ops.md"]},
    {"query": "=weather", "relevant": []},
]
TABLE = 'query,relevant\n"Café, where?",a|b c\nWeather,\n'
LINES = '{"query": "Café, where?", "relevant": ["a", "b c"]}\n{"query": "Weather", "relevant": []}'


def scripted_brain(handler, request):
    answer = {"threshold": 0.3}
    if request.path.endswith("memory/recall"):
        answer["items"] = [
            {"id": name, "citations": [{"source": None, "ref": ref}]}
            for name, ref, similarity in ITEMS[request.body["query"]]
            if similarity >= request.body["threshold"]
        ]
    return handler.answer(200, json.dumps(answer).encode())


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    with Gateway() as gateway:
        gateway.fault = scripted_brain
        settings = {"HOME": tmp_path, "URL": gateway.url, "BRAIN": "shop", "TOKEN": "a-token"}
        for name, value in settings.items():
            monkeypatch.setenv(f"RECOLLECT_{name}", str(value))
        monkeypatch.chdir(tmp_path)

        def evaluate(*options, rows=ROWS):
            (tmp_path / "queries.jsonl").write_text("\n".join(map(json.dumps, rows)))
            code = main(["eval", "queries.jsonl", "--thresholds", "0.4,0.6", *options])
            return code, "".join(capsys.readouterr())

        yield evaluate


def test_each_threshold_is_scored_and_the_current_and_best_are_marked(evaluate, tmp_path):
    code, output = evaluate("--csv", "scores.csv", "--misses")

    assert code == 0
    assert (tmp_path / "scores.csv").read_text().splitlines() == [
        "threshold,recall,precision,mrr,off_topic_silent,mean_items,limit,mark",
        "0.3,0.75,0.5,0.75,0.0,1.3333,10,current",
        "0.4,0.75,0.6667,0.75,1.0,1.0,10,best",
        "0.6,0.25,0.5,0.25,1.0,0.6667,10,",
    ]
    assert "0.40 0.750 0.667 0.750 1.000 1.0 best" in " ".join(output.split())
    assert "line 1: rounding\n    not found: gone" in output
    assert "line 3: =weather\n    off-topic, but returned: noise" in output
    assert '{"threshold": 0.4}' in output


@pytest.mark.parametrize(
    ("rows", "advice"),
    [
        (ROWS[:2], "precision stands in"),
        (ROWS[2:], "no threshold is best"),
        ([{"query": "queues", "relevant": "typo"}], "No label was found"),
    ],
)
def test_a_file_that_cannot_settle_the_threshold_is_told_so(evaluate, rows, advice):
    assert advice in evaluate(rows=rows)[1]


def test_the_scores_never_overwrite_the_queries(evaluate):
    code, output = evaluate("--csv", "./queries.jsonl")

    assert code == 1
    assert "would overwrite" in output


def test_a_connected_folder_is_enough_and_any_kind_of_label_counts(server, paired, brain, clone):
    claim = brain.call("memory.contribute", text="Invoices round half-even.")["id"]
    source = brain.call("source.import", title="Ops", ref="ops.md", text="Kestrel is our queue.")
    server.wait_until_idle()
    rows = f"invoices,{claim}\nkestrel,ops.md;{source['id'].upper()}\nvolcano,\n"
    (clone / "queries.csv").write_text(f"query,relevant\n{rows}")

    result = paired.recollect("eval", "queries.csv", "--thresholds", "0.3", "--json", cwd=clone)

    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    (scores,) = report["thresholds"]
    assert (scores["recall"], scores["off_topic_silent"], report["misses"]) == (1, 1, [])


@pytest.mark.parametrize(
    "data",
    [
        TABLE.encode("utf-8-sig"),
        TABLE.replace("\n", "\r\n\r\n").encode("utf-16"),
        TABLE.encode("utf-16-be"),
        TABLE.encode("cp1252"),
        "Our queries\n\nNote; Relevant ;QUERY\n;a, b c;Café, where?\n;;\n;;Weather".encode(),
        "query\trelevant\nCafé, where?\t['a']\nWeather\t[]\nCafé, where?\tb c".encode(),
        LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
        json.dumps(list(map(json.loads, LINES.splitlines())), indent=2).encode(),
        f"```json\n// Ours\n{LINES}\n```\n".replace(" ", "\xa0").encode(),
    ],
    ids=[
        "bom",
        "utf-16",
        "no-bom",
        "windows",
        "titled",
        "row-per-label",
        "lines",
        "array",
        "pasted",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, data):
    (path := tmp_path / "queries").write_bytes(data)

    queries = [(query.text, query.relevant) for query in read_queries(str(path))]

    assert queries == [("Café, where?", {"a", "b c"}), ("Weather", set())]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LINES + '\n\n{"query": "a"}', "line 4: a row must look like"),
        (LINES + '\n{"query": "a", \n', "line 3: this row is not valid JSON"),
        ('[\n{"query": "a", "relevant": [{}]}\n]', "line 2: `relevant` must list"),
        (TABLE + ",a", "line 4: `query` must be"),
        (TABLE + "one, two,a", "line 4: more cells"),
        (TABLE + '"open,a\nnext,b', "line 4: a quote"),
        (TABLE + "Weather,a", "line 4: line 3 has the same query"),
        ("prompt,answer\na,b", "line 1: expected JSON, or a CSV header"),
        ("query,relevant\n", "holds no queries"),
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, text, message):
    (path := tmp_path / "queries").write_text(text)

    with pytest.raises(RecollectError, match=message):
        read_queries(str(path))
