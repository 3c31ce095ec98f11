"""What would train on wrong data is refused or named, whatever form the data comes in."""

import numpy as np
import pytest
from support.forms import Stream
from support.making import config, ramps
from support.peers import require
from torch.utils.data import Subset

from inspector import CollateError, make_dataloader, open_corpus
from inspector.collate import CollateWarning
from inspector.corpus import CorpusError
from inspector.export import export
from inspector.plan import starting_config

ITEMS = ramps([0.3, 0.5, 0.7, 0.9])


@pytest.mark.parametrize("form", [list, Stream])
@pytest.mark.parametrize("too_long", ["keep_start", "windows"])
def test_cut_items_keep_false_transcripts_and_say_so(form, too_long):
    settings = config(
        length={"max_seconds": 0.6, "too_long": too_long},
        labels={"kind": "characters", "vocabulary": ["a"]},
    )
    items = [item | {"text": "a"} for item in ITEMS]
    with pytest.warns(CollateWarning, match="2 of 4 clips are cut .* whole transcript"):
        list(make_dataloader(form(items), settings))


def test_a_cropped_corpus_says_so_too(sample_data):
    corpus = open_corpus(sample_data / "speech", split="train")
    cropping = {"length.max_seconds": 2, "length.too_long": "keep_start"}
    with pytest.warns(CollateWarning, match=f"{(corpus.seconds > 2).sum()} of 209 clips are cut"):
        make_dataloader(corpus, starting_config(corpus).updated(cropping))


def test_exclusions_that_match_no_item_are_named():
    with pytest.warns(CollateWarning, match="such as 'gone'.* nothing is excluded"):
        make_dataloader(ITEMS, config(exclude=["gone"]))


def test_a_subset_of_a_corpus_keeps_its_checks(sample_data):
    whole = open_corpus(sample_data / "speech")
    with pytest.raises(CorpusError, match="Choose one"):
        make_dataloader(Subset(whole, range(100)), config())
    train = whole.select("train")
    first, _, third = train.clips["id"][:3]
    (batch,) = make_dataloader(Subset(Subset(train, [0, 1, 2]), [2, 0]), config(exclude=[first]))
    assert batch["ids"] == [third]


def test_a_stream_is_not_split_twice():
    datasets = require("datasets")
    from datasets.distributed import split_dataset_by_node

    rows = [{"id": f"c{n}", "audio": [0.1] * 40, "sample_rate": 8000} for n in range(8)]
    stream = datasets.Dataset.from_list(rows).to_iterable_dataset(num_shards=2)
    shares = [split_dataset_by_node(stream, rank, 2) for rank in range(2)]
    ids = [id_ for share in shares for b in make_dataloader(share, config()) for id_ in b["ids"]]
    assert sorted(ids) == [row["id"] for row in rows]
    with pytest.raises(CollateError, match="split this stream already"):
        make_dataloader(shares[0], config(), rank=0, world_size=2)


def test_a_transforms_result_is_checked():
    def load(transform):
        return next(iter(make_dataloader(ITEMS, config(), train=False, transform=transform)))

    with pytest.raises(CollateError, match="integers"):
        load(lambda clip: clip | {"audio": clip["audio"].astype("i2")})
    with pytest.warns(CollateWarning, match="NaN"):
        load(lambda clip: clip | {"audio": clip["audio"] * np.nan})
    batch = load(lambda clip: clip | {"long": 1} if len(clip["audio"]) > 600 else clip)
    assert batch["long"] == [None, None, 1, 1]


def test_changing_a_whole_clips_frame_labels_under_a_crop_is_named():
    def silence_the_start(clip):
        clip["audio"][:50] = clip["label"][:50] = 0
        return clip

    items = [item | {"label": np.ones(len(item["audio"]), int)} for item in ITEMS]
    settings = config(length={"max_seconds": 0.6}, labels={"per_frame": True})
    with pytest.warns(CollateWarning, match="don't line up"):
        list(make_dataloader(items, settings, transform=silence_the_start))
    assert all(item["label"].all() for item in items)


def test_a_toolkits_export_carries_a_resplit_or_says_that_it_does_not(sample_data):
    corpus = open_corpus(sample_data / "speech").resplit({"train": 0.5, "test": 0.5})
    train = corpus.select("train")
    manifest = export(train, config(), "nemo").files["manifests/train.jsonl"]
    assert len(manifest.splitlines()) == len(train) < len(corpus)
    found = export(train, config(), "speechbrain")
    assert any(line.startswith("resplit: ") for line in found.warnings)
