"""The role `prediction`: how it arrives, and that it lasts."""

import polars as pl
import pytest
from support.corpora import build, noted

from inspector import make_dataloader, open_corpus, recommend
from inspector.corpus.predictions import prediction_column
from inspector.corpus.problems import CorpusWarning

AUDIO = {"c/a.wav": 1, "c/b.wav": 1, "c/c.wav": 1}
TRUTH = AUDIO | {"c/m.csv": "path,text\na.wav,one\nb.wav,two\nc.wav,three\n"}
SAID = ["1.50", "", None]


def predictions(corpus):
    name = prediction_column(corpus.extra_columns, corpus.options)
    return name and corpus.clips.sort("path")[name].to_list()


@pytest.mark.parametrize("name", ["pred_text", "text", "label", "guess"])
@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_a_joined_prediction_is_text_may_be_empty_and_replaces_nothing(tmp_path, name, ending):
    table = pl.DataFrame({"id": ["a.wav", "b.wav", "c.wav"], name: SAID})
    path = build(tmp_path, TRUTH) / f"p.{ending}"
    if ending == "csv":
        path.write_text(f"id,{name}\na.wav,1.50\nb.wav,\n")
    else:
        (table.write_ndjson if ending == "jsonl" else table.write_parquet)(path)
    told = {} if name == "pred_text" else {"prediction": name}
    corpus = open_corpus(tmp_path / "c", join=path, columns=told)
    assert predictions(corpus) == SAID
    assert corpus.clips["text"].to_list() == ["one", "two", "three"] and not corpus.has("label")


def test_the_joined_model_comes_before_the_manifests_and_the_role_can_be_off(tmp_path):
    manifest = "path,text,pred_text\na.wav,one,won\nb.wav,two,\nc.wav,three,tree\n"
    build(tmp_path, AUDIO | {"c/m.csv": manifest, "p.csv": "id,pred_text\na.wav,1\n"})
    corpus = open_corpus(tmp_path / "c")
    assert predictions(corpus) == ["won", None, "tree"]
    assert corpus.column_roles["prediction"] == "pred_text"
    assert predictions(open_corpus(tmp_path / "c", join=tmp_path / "p.csv")) == ["1", None, None]
    assert predictions(open_corpus(tmp_path / "c", columns={"prediction": ""})) is None
    corpus = open_corpus(tmp_path / "c", columns={"prediction": "text"})
    assert corpus.has("text") and noted(corpus, "text is empty or has another role")


def test_scores_called_prediction_stay_numbers(tmp_path):
    build(tmp_path, TRUTH | {"p.csv": "id,prediction\na.wav,0.5\nb.wav,\nc.wav,nan\n"})
    assert predictions(open_corpus(tmp_path / "c", join=tmp_path / "p.csv")) == [0.5, None, None]


@pytest.mark.parametrize("form", ["nemo", "csv", "lhotse", "kaldi"])
def test_predictions_survive_being_written(tmp_path, form):
    corpus = open_corpus(build(tmp_path, TRUTH) / "c")
    corpus.with_columns(pred_text=SAID).write(tmp_path / "one", form)
    assert predictions(open_corpus(tmp_path / "one")) == SAID
    corpus.with_columns(pred_text="older", guess=SAID).write(tmp_path / "two", form)
    told = open_corpus(tmp_path / "two", columns={"prediction": "guess"})
    assert not noted(told, "not used")
    with pytest.warns(CorpusWarning, match="is written as (extra_)?pred_text"):
        told.write(tmp_path / "three", form)
    assert predictions(open_corpus(tmp_path / "three")) == SAID


def test_predictions_reach_no_batch_unasked(tmp_path):
    corpus = open_corpus(build(tmp_path, TRUTH) / "c").with_columns(pred_text=["x", "y", "z"])
    config = recommend(corpus).config
    assert "x" not in config.labels.vocabulary
    assert "pred_text" not in next(iter(make_dataloader(corpus, config)))
    asked = config.updated({"items.passthrough": ["pred_text"]})
    said = [text for batch in make_dataloader(corpus, asked) for text in batch["pred_text"]]
    assert sorted(said) == ["x", "y", "z"]
