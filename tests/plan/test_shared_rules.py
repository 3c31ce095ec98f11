"""Rules that several parts of the planner must apply alike."""

import pytest
from support.making import lengths_only, long_tailed

from inspector import CollateConfig, open_corpus
from inspector.collate.notices import as_flag, as_keyword
from inspector.plan import compare, plan_epoch, recommend, with_evaluation

TOKENS = {"audio.sample_rate": 100, "labels": {"kind": "characters", "vocabulary": ["a", "b"]}}


@pytest.mark.parametrize("column", ["text", "label"])
def test_tokens_count_the_same_from_either_column(tmp_path, column):
    corpus = lengths_only(tmp_path, [0.5, 1, 2], **{column: ["ab" * 40, "ab", "ba"]})
    config = CollateConfig().updated(TOKENS)
    assert plan_epoch(corpus, config.updated({"ctc.drop": True})).figures.dropped == 1
    assert recommend(corpus, config, max_shapes=1).config.labels.width == 80


@pytest.mark.parametrize("name", ["test", "other_test", "librispeech_dev"])
def test_evaluation_is_not_whole_if_any_held_out_clip_would_not_fit(tmp_path, name):
    corpus = lengths_only(tmp_path, [2, 3, 100], split=["train", "dev", name])
    config = CollateConfig().updated({"batching.batch_seconds": 30, "length.max_seconds": 5})
    assert with_evaluation(corpus, config).length.evaluation == "auto"


def test_a_packed_rows_multiple_is_not_held_against_random_batches(tmp_path):
    corpus = lengths_only(tmp_path, long_tailed(500))
    plain = CollateConfig().updated({"audio.sample_rate": 16000})
    packed = plain.updated({"padding.to": "packed", "padding.multiple_of": 65536})
    found = recommend(corpus, packed)
    assert found.baseline == plan_epoch(corpus, plain).figures == compare(corpus, packed)[0].figures
    assert found.config.padding == packed.padding


def test_a_remedy_is_quoted_for_the_shell_only_as_a_flag(tmp_path):
    (tmp_path / "list.csv").write_text("duration,label,label\n1,a,b\n2,a,c\n")
    (fix,) = (n.fix for n in open_corpus(tmp_path / "list.csv").notices if n.kind == "guess")
    assert as_flag(fix) == "--column 'label=label (3)'"
    assert as_keyword(fix) == "columns={'label': 'label (3)'}"
