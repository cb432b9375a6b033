"""Models that run in process: their files, pooling and identity."""

import json
import subprocess
import sys

import pytest

from memory.embeddings import embedding
from memory.embeddings.onnx import find_model

TEXT = "Refunds go back to the original card."


@pytest.fixture
def default(semantic):
    return embedding.current()


@pytest.fixture
def folder(default, settings, tmp_path):
    """Lay the default model out in a folder, and choose that."""
    files = find_model(settings.EMBEDDING_MODEL, settings.MODELS_DIR)

    def lay_out(weights="model.onnx", pooling=None):
        (tmp_path / weights).parent.mkdir(exist_ok=True)
        (tmp_path / weights).symlink_to(files.weights)
        (tmp_path / "tokenizer.json").symlink_to(files.tokenizer)
        if pooling:
            (tmp_path / "1_Pooling").mkdir()
            (tmp_path / "1_Pooling/config.json").write_text(json.dumps(pooling))
        settings.EMBEDDING_MODEL = str(tmp_path)
        return tmp_path

    return lay_out


@pytest.mark.parametrize("weights", ["onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx"])
def test_each_usual_layout_is_found(folder, weights):
    path = folder(weights)
    assert find_model(str(path), None).weights == path / weights


def test_the_same_files_in_a_folder_are_the_same_model(default, folder):
    folder(pooling={"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": False})
    copy = embedding.current(wait=None)
    assert copy.name == default.name
    assert (copy.embed_passages([TEXT]) == default.embed_queries([TEXT])).all()


def test_other_weights_are_another_model(default, folder):
    weights = folder() / "model.onnx"
    content = weights.read_bytes()
    weights.unlink()
    weights.write_bytes(content + b"\x32\x02v2")  # ONNX's doc_string field.
    assert embedding.current(wait=None).name != default.name


def test_pooling_follows_the_models_configuration(default, folder):
    folder(pooling={"pooling_mode_mean_tokens": False, "pooling_mode_cls_token": True})
    by_first_token = embedding.current(wait=None)
    vector = by_first_token.embed_passages([TEXT])[0]
    assert by_first_token.name != default.name
    assert vector @ vector == pytest.approx(1)
    assert vector @ default.embed_passages([TEXT])[0] < 0.9


def test_a_text_that_the_model_cannot_read_holds_up_no_other(default):
    assert default.embed_passages(["\ud800", TEXT]).any(axis=1).tolist() == [False, True]
    with pytest.raises(embedding.Unavailable):
        default.embed_queries(["\ud800"])


@pytest.mark.parametrize(
    ("layout", "reason"),
    [
        ({"weights": "model.safetensors"}, "It has no ONNX weights"),
        ({"pooling": {"pooling_mode": "weightedmean"}}, "Its pooling, 'weightedmean', is none of"),
    ],
)
def test_an_unusable_model_is_explained(folder, layout, reason):
    folder(**layout)
    assert embedding.current(wait=None) is None
    assert reason in embedding.why_unavailable()


def test_a_missing_folder_is_explained(settings, tmp_path):
    settings.EMBEDDING_MODEL = str(tmp_path / "missing")
    assert embedding.current(wait=None) is None
    assert "neither a folder nor a model" in embedding.why_unavailable()


@pytest.mark.parametrize(
    ("url", "remedy"), [("127.0.0.1/v1", "must begin with"), ("http://127.0.0.1/v1", "Name the")]
)
def test_half_an_endpoint_setting_stops_the_start(url, remedy):
    command = [sys.executable, "-m", "config.settings_static"]
    env = {"RECOLLECT_EMBEDDING_URL": url}
    assert remedy in subprocess.run(command, env=env, capture_output=True, text=True).stderr
