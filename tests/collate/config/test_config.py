import json
import pickle

import pytest
from support.making import config

from inspector import CollateConfig, CollateError


def test_a_saved_config_spells_out_every_value_and_loads_back(tmp_path):
    original = config(labels={"kind": "class", "vocabulary": ["ɛ", "是"]}, exclude=["a/b.wav"])
    original.save(tmp_path / "c.json")
    saved = json.loads((tmp_path / "c.json").read_text("utf-8"))
    for name, field in CollateConfig.model_fields.items():
        if keys := getattr(field.annotation, "model_fields", None):
            assert list(saved[name]) == list(keys)
    assert saved["batching"]["batch_size"] == 32
    assert (
        CollateConfig.load(tmp_path / "c.json") == original == pickle.loads(pickle.dumps(original))
    )


def test_a_budget_alone_sets_no_row_cap():
    assert config(batching={"batch_seconds": 5}).batching.batch_size is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_a_config_loads_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "c.json").write_bytes('{"version": 1,\r\n"exclude": ["é"]}'.encode(encoding))
    assert CollateConfig.load(tmp_path / "c.json").exclude == ("é",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{}", 'Add "version": 2'),
        ('{"version": 3}', "Upgrade padwise"),
        ('{"version": true}', "has version True"),
        ("[1]", "one JSON object"),
        ('{"version": 1,}', "line 1, column"),
        ('{"version": 1, "version": 1}', "'version' twice"),
        ("[" * 100_000, "nesting"),
        ('{"version": 1, "paddng": {}}', "Did you mean 'padding'"),
        ('{"version": 1, "length": {"max_second": 3}}', "Did you mean 'length.max_seconds'"),
        ('{"version": 1, "batch_size": 3}', "Did you mean 'batching.batch_size'"),
        ('{"version": 1, "length": 3}', "length must be an object"),
        ('{"version": 1, "length": {"max_seconds": NaN}}', "length.max_seconds is nan"),
        ('{"version": 1, "length": {"max_seconds": -1}}', "greater than 0"),
        ('{"version": 1, "length": {"min_seconds": 3, "max_seconds": 1}}', "lower the first"),
        ('{"version": 1, "batching": {"batch_size": true}}', "a number is needed"),
        ('{"version": 1, "batching": {"strategy": "best"}}', "'buckets' or 'pools'"),
        ('{"version": 1, "batching": {"edges": [2, 1]}}', "must rise"),
        ('{"version": 1, "padding": {"to": "max_length"}}', "needs length.max_seconds"),
        ('{"version": 1, "padding": {"to": "packed", "mode": "edge"}}', "leaves no room"),
        ('{"version": 1, "batching": {"batch_size": 2, "parts": 3}}', "counts the whole step"),
        ('{"version": 1, "features": {"kind": "mfcc", "n_mfcc": 99}}', "can't exceed"),
        ('{"version": 1, "labels": {"kind": "class", "vocabulary": ["a", "a"]}}', "'a' twice"),
        ('{"version": 1, "labels": {"kind": "words", "blank": "_"}}', "add it to"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_config_names_the_file_and_the_cause(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(CollateError) as caught:
        CollateConfig.load(tmp_path / "bad.json")
    assert "bad.json" in str(caught.value)
    assert message in str(caught.value)


def test_a_missing_file_is_a_clear_error(tmp_path):
    with pytest.raises(CollateError, match=r"absent\.json.*Check the path"):
        CollateConfig.load(tmp_path / "absent.json")


def test_updating_changes_one_value_and_checks_it():
    before = config(features={"kind": "mfcc", "fmax": 7600.5}, batching={"batch_seconds": 12.5})
    expected = before.to_dict()
    expected["length"]["max_seconds"] = 3
    assert before.updated({"length.max_seconds": 3}).to_dict() == expected
    with pytest.raises(CollateError, match="Did you mean"):
        before.updated({"length.maximum": 3})


@pytest.mark.parametrize(
    ("value", "message"), [('["\\ud800"]', "escape pair"), ('["a", 3]', "exclude holds 3")]
)
def test_a_bad_entry_in_a_list(value, message):
    with pytest.raises(CollateError, match=message):
        CollateConfig.from_json(f'{{"version": 1, "exclude": {value}}}')


def test_a_dotted_key_in_a_file_is_shown_inside_its_section():
    with pytest.raises(CollateError) as caught:
        CollateConfig.from_json('{"version": 1, "length.max_seconds": 3}')
    remedy = str(caught.value).partition("write ")[2].removesuffix(".")
    assert CollateConfig.from_json(f'{{"version": 1, {remedy}}}').length.max_seconds == 3


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({f"k{n}": 1 for n in range(20_000)}, "over 1,000 keys"),
        ({"length": {f"k{n}": 1 for n in range(20_000)}}, "over 1,000 keys"),
        ({f"k{n}": 1 for n in range(900)}, "unknown key 'k0'"),
        ({"exclude": [1] * 10**6}, "exclude holds 1"),
        ({"labels": {"vocabulary": [None] * 10**6}}, "labels.vocabulary holds None"),
        ({"items": {"aligned": [1.5] * 10**6}}, "items.aligned"),
        ({"augment": {"speeds": [9] * 10**6}}, "augment.speeds has 1,000,000 entries"),
        ({"features": {"std": [0] * 10**6}}, "features.std"),
        ({"labels": {"one_hot": True, "num_classes": 10**6, "width": 10**4}}, "labels.width"),
        ({"k" * 10**6: 1}, "unknown key"),
        ({"version": "1" * 10**6}, "has version"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_oversized_config_gets_a_short_refusal(values, message):
    values = {"version": 1, **values}
    for read in (CollateConfig.from_dict, lambda data: CollateConfig.from_json(json.dumps(data))):
        with pytest.raises(CollateError, match=message) as caught:
            read(values)
        assert len(str(caught.value)) < 500


def test_a_config_of_too_many_entries_is_refused_unparsed():
    with pytest.raises(CollateError, match="over 10,000,000 entries"):
        CollateConfig.from_json("[]," * 5_000_001)
