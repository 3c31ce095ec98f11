"""A problem's fix is data, which each front end words in its own terms."""

import pickle

import pytest
from support.corpora import build

from inspector import CollateConfig, CorpusError, make_dataloader, open_corpus
from inspector.corpus.problems import FIXABLE, Unreadable, problem_table, worded
from inspector.ui.widgets.text import as_control

ROWS = "1,2,3\n" * 20


@pytest.mark.parametrize(
    ("files", "kind", "flag"),
    [
        ({"a.wav": 1, "m.csv": "path\na.wav\nb.wav\n"}, "missing", "--audio-root"),
        ({"a.wav": 1, "m.csv": "path\na.wav\nhttps://host.invalid/b.wav\n"}, "url", "--audio-root"),
        ({"a.csv": ROWS, "b.csv": ROWS, "c.csv": "1\n" * 20}, "wrong_width", "--series-columns"),
        (
            {"a.csv": "x,y,z\n" + ROWS, "b.csv": "x,y,z\n" + ROWS, "c.csv": "x\n" + "1\n" * 20},
            "wrong_width",
            "--series-channels",
        ),
    ],
)
def test_the_terminal_names_a_flag_and_the_app_a_control(tmp_path, files, kind, flag):
    corpus = open_corpus(build(tmp_path, files))
    assert corpus.problems["kind"].item() == kind
    assert corpus.problems["message"].item().endswith(f" with {flag}.")
    _, shown_kind, shown, _ = worded(corpus.causes, as_control).row(0)
    assert shown_kind == kind
    assert "--" not in shown
    assert shown.endswith("under Scan options.")


def test_a_message_that_only_sounds_like_a_fix_is_left_alone():
    message = "Say where the audio is with --audio-root."
    causes = problem_table([("a.wav", "corrupt", f"It says: {message}", None)])
    assert worded(causes, as_control).equals(causes)


@pytest.mark.parametrize("cause", FIXABLE)
def test_an_error_keeps_its_cause_and_fix_between_processes(cause):
    error = pickle.loads(pickle.dumps(Unreadable(cause, "It is odd.", "a.csv")))
    assert (error.kind, error.reason, error.name) == (cause, "It is odd.", "a.csv")
    assert error.notice.fix == FIXABLE[cause][1]
    assert str(error) == error.notice.worded()


def test_a_corpus_with_no_clips_offers_its_commonest_problems_fix(tmp_path):
    with pytest.raises(CorpusError) as caught:
        open_corpus(build(tmp_path, {"m.csv": "path\na.wav\nb.wav\n"}))
    assert caught.value.notice.fix.option == "audio_root"
    assert "--" not in caught.value.notice.text
    assert caught.value.problems["kind"].to_list() == ["missing", "missing"]


def test_a_workers_unreadable_file_arrives_as_a_corpus_error(tmp_path):
    corpus = open_corpus(build(tmp_path, {"a.wav": 1, "b.wav": 1}))
    (tmp_path / "b.wav").unlink()
    with pytest.raises(CorpusError, match=r"b\.wav: The file does not exist"):
        list(make_dataloader(corpus, CollateConfig(), num_workers=1))


def test_a_chosen_channel_that_a_file_lacks_names_its_fix_once(tmp_path):
    files = {"a.csv": "x,y,z\n" + ROWS, "b.csv": "x,w,z\n" + ROWS}
    corpus = open_corpus(build(tmp_path, files), series_channels=["x", "y"])
    assert "--" not in corpus.causes["message"].item()
    assert corpus.problems["message"].item().count("--series-channels") == 1
