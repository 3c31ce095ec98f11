"""Which settings the shards and their reader carry out. Every other one is named in a warning."""

from ...collate import CollateConfig
from ...collate.batching.schedule import Schedule
from ...collate.notices import Notice
from ..keys import choices, spelled_out, unsupported_keys, with_defaults

_IN_THE_RECORDS = [
    *("audio.sample_rate", "audio.trim_db", "audio.trim_keep_seconds", "exclude"),
    *choices("audio.channels", "mono", "first", "keep"),
    *("length.min_seconds", "length.max_seconds", "length.overlap_seconds"),
    *choices("length.too_long", "keep_center", "keep_end", "drop", "windows"),
    *choices("labels.kind", "none", "score", "class", "multi_hot", "characters", "words"),
    *("labels.vocabulary", "labels.unknown", "labels.blank", "labels.num_classes"),
    *("ctc.drop", "ctc.subsampling", "ctc.receptive_field", "items.aligned"),
]
_BY_THE_READER = [
    *choices("audio.normalize", "peak", "standard"),
    *("length.too_short=pad", "length.too_long=random_crop"),
    *choices("features.kind", "log_mel", "mfcc", "kaldi_fbank"),
    *(f"features.{key}" for key in ("n_mfcc", "n_mels", "n_fft", "hop_length", "win_length")),
    *(f"features.{key}" for key in ("center", "margin", "fmin", "fmax", "power", "log_floor")),
    *("features.top_db", "features.mean", "features.std", "features.pad_mode=reflect"),
    *choices("features.window", "hamming", "blackman", "boxcar"),
    *("features.mel_scale=htk", "features.mel_norm=none", *choices("features.log", "ln", "log10")),
    *choices("padding.to", "max_length", "bucket"),
    *choices("padding.side", "left", "both"),
    *choices("padding.mode", "silence", "repeat", "reflect", "edge"),
    *("padding.value", "padding.multiple_of"),
    *(f"batching.{key}" for key in ("batch_size", "batch_seconds", "quadratic_seconds", "edges")),
    *("batching.strategy=buckets", "batching.num_buckets", "batching.drop_last", "batching.seed"),
    *("labels.pad_value", "labels.width", "labels.one_hot"),
    *("output.layout=time_last", *choices("output.channel_axis", "first", "last")),
]
_NAMED_WHERE_THEY_MATTER = [
    *choices("batching.strategy", "sorted", "pools"),
    *("batching.pool_size", "batching.step_cost", "length.evaluation=whole"),
]
_FOR_A_DATASET = [  # The loader reads a corpus without these too.
    *(f"items.{key}" for key in ("sample_rate", "full_scale", "signal", "rate", "label", "id")),
    "items.ignore",
    *choices("items.axes", "channels_time", "time_channels", "time_features", "features_time"),
]

_INSTEAD = {
    "augment.speeds": "Every clip is played at speed 1.",
    "padding.to": "Each batch is padded to its longest clip, and the predicted padding says so.",
    **dict.fromkeys(("sampling.balance", "sampling.weights"), "Every clip comes once in an epoch."),
    "batching.parts": "Each batch comes whole, and the predicted padding says so.",
    "items.passthrough": "Of a clip's other fields, a batch has only the speaker.",
}


def supported_config(
    schedule: Schedule, config: CollateConfig
) -> tuple[CollateConfig, list[Notice]]:
    """The config that the shards and their reader follow, and a notice for each key it lacks."""
    known = {*_IN_THE_RECORDS, *_BY_THE_READER, *_NAMED_WHERE_THEY_MATTER, *_FOR_A_DATASET}
    if config.items.passthrough == ("speaker",):
        known.add("items.passthrough")
    keys = unsupported_keys(spelled_out(schedule, config), known)
    texts = (
        f"{key}: the shards and their reader don't support this. "
        + _INSTEAD.get(key, "They do without it.")
        for key in keys
    )
    return with_defaults(config, keys), [Notice("unsupported", text) for text in texts]
