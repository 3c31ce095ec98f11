"""`tf.train.Example` messages, without TensorFlow.

The message types live in a pool of their own, so they can't clash with TensorFlow's. A packed list
of floats is, on the wire, just their bytes; declaring it as bytes spares a conversion of each.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import numpy.typing as npt

Value = list[bytes] | npt.NDArray[Any]
"""A feature: byte strings, or a flat array of float32 or int64."""

# Message -> its fields: name, number, type, and whether it repeats.
_MESSAGES = {
    "Example": [("features", 1, "Features", False), ("lists", 2, "Lists", False)],
    "Lists": [("feature_list", 1, "Key", True)],  # only a SequenceExample has these
    "Key": [("key", 1, "bytes", False)],
    "Features": [("feature", 1, "Entry", True)],
    "Entry": [("key", 1, "bytes", False), ("value", 2, "Feature", False)],
    "Feature": [
        ("strings", 1, "Strings", False),
        ("floats", 2, "Strings", False),
        ("integers", 3, "Integers", False),
    ],
    "Strings": [("value", 1, "bytes", True)],
    "Floats": [("value", 1, "float", True)],
    "Integers": [("value", 1, "int64", True)],
    "Tensor": [
        ("dtype", 1, "int64", False),
        ("shape", 2, "Shape", False),
        ("content", 4, "bytes", False),
    ],
    "Shape": [("dim", 2, "Dimension", True)],
    "Dimension": [("size", 1, "int64", False)],
}
_TENSOR_TYPES = {1: "<f4", 2: "<f8", 5: "<i2", 19: "<f2"}


def encode(features: Mapping[str, Value]) -> bytes:
    """A serialised Example, the same bytes for the same features."""
    example = _type("Example")()
    for name, value in features.items():
        feature = example.features.feature.add(key=name.encode()).value
        if isinstance(value, list):
            feature.strings.value.extend(value)
        elif value.dtype.kind == "f":
            feature.floats.value.append(value.astype("<f4", copy=False).tobytes())
        else:
            feature.integers.value.extend(value.tolist())
    return example.SerializeToString()


def decode(data: bytes) -> dict[str, Value]:
    """An Example's features. Raises `ValueError` if `data` is not such a message."""
    return decode_sequence(data)[0]


def decode_sequence(data: bytes) -> tuple[dict[str, Value], list[str]]:
    """The same, or a SequenceExample's context and the names of its feature lists."""
    features: dict[str, Value] = {}
    message = _parse("Example", data)
    for entry in message.features.feature:
        name, feature = entry.key.decode(errors="replace"), entry.value
        if feature.HasField("floats"):
            if packed := b"".join(feature.floats.value):
                features[name] = np.frombuffer(packed, "<f4")
            else:
                one_by_one = _parse("Floats", feature.floats.SerializeToString())
                features[name] = np.array(one_by_one.value, np.float32)
        elif feature.HasField("integers"):
            features[name] = np.array(feature.integers.value, np.int64)
        else:
            features[name] = list(feature.strings.value)
    return features, sorted(x.key.decode(errors="replace") for x in message.lists.feature_list)


def decode_tensor(data: bytes) -> npt.NDArray[Any] | None:
    """What `tf.io.serialize_tensor` wrote, if it is floats or 16-bit integers."""
    if data[:1] != b"\x08":
        return None
    try:
        tensor = _parse("Tensor", data)
        values = np.frombuffer(tensor.content, _TENSOR_TYPES[tensor.dtype])
        return values.reshape([dimension.size for dimension in tensor.shape.dim])
    except (ValueError, KeyError):
        return None


def _parse(name: str, data: bytes) -> Any:
    from google.protobuf.message import DecodeError

    try:
        return _type(name).FromString(data)
    except DecodeError as error:
        raise ValueError(str(error)) from None


def _type(name: str) -> Any:
    return _types()[name]


@cache
def _types() -> dict[str, Any]:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="padwise.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for key, number, kind, repeats in fields:
            added = message.field.add(name=key, number=number)
            added.label = field.LABEL_REPEATED if repeats else field.LABEL_OPTIONAL
            if kind in _MESSAGES:
                added.type, added.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                added.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
        for name in _MESSAGES
    }
