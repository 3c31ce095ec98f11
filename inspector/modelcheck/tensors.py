"""The tensors inside a batch, an operation's arguments or a model's output."""

from collections.abc import Callable, Iterator, Mapping, MutableMapping
from copy import copy
from dataclasses import is_dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

Path = tuple[Any, ...]


def named_tensors(value: Any, path: Path = ()) -> Iterator[tuple[Path, Tensor]]:
    """Each tensor, with the keys and positions that lead to it."""
    if isinstance(value, Tensor):
        yield path, value
    elif isinstance(value, Mapping | list | tuple):
        for key, each in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from named_tensors(each, (*path, key))


def map_tensors(value: Any, change: Callable[[Path, Tensor], Any], path: Path = ()) -> Any:
    """A copy of `value` with each tensor changed. Containers keep their class and attributes."""
    if isinstance(value, Tensor):
        return change(path, value)
    if isinstance(value, MutableMapping):
        changed = copy(value)
        for key, each in value.items():
            changed[key] = map_tensors(each, change, (*path, key))
        return changed
    if isinstance(value, list | tuple):
        items = [map_tensors(each, change, (*path, n)) for n, each in enumerate(value)]
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        return getattr(type(value), "_make", type(value))(items)
    return value


def cloned(value: Any) -> Any:
    return map_tensors(value, lambda _, tensor: tensor.clone())


def output_tensors(output: Any, rows: int, name: str = "output") -> dict[str, Tensor]:
    """A model's tensors by name. A list with an entry for each of its `rows` is laid end to end."""
    if isinstance(output, PackedSequence):
        output = pad_packed_sequence(output)[0]
    is_numbers = isinstance(output, list) and all(isinstance(each, float) for each in output)
    if is_numbers or (isinstance(output, np.ndarray) and output.dtype.kind in "fiubc"):
        output = torch.tensor(output)
    if isinstance(output, Tensor):
        return {name: output} if is_plain(output) else {}
    if isinstance(output, list) and len(output) == rows:
        found = [output_tensors(each, -1, name) for each in output]
        joined = {key: [each[key].flatten() for each in found if key in each] for key in found[0]}
        entries = {f"{key}[:]": torch.cat(parts) for key, parts in joined.items()}
    else:
        entries = {}
    if is_dataclass(output) and not isinstance(output, Mapping):
        output = {key: getattr(output, key) for key in output.__dataclass_fields__}
    elif hasattr(output, "__dict__") and not isinstance(output, Mapping | list | tuple):
        output = {key: value for key, value in vars(output).items() if isinstance(value, Tensor)}
    if isinstance(output, Mapping | list | tuple):
        keys = output if isinstance(output, Mapping) else getattr(output, "_fields", None)
        values = output.values() if isinstance(output, Mapping) else output
        for key, each in zip(keys or range(len(output)), values, strict=True):
            entries |= output_tensors(each, rows, f"{name}[{key!r}]")
    return entries


def within_stated_length(outputs: dict[str, Tensor]) -> dict[str, Tensor]:
    """A lone clip's outputs, less any last few frames that the length among them leaves out."""
    lengths = [t for t in outputs.values() if t.shape == (1,) and not t.is_floating_point()]
    length = int(lengths[0]) if len(lengths) == 1 else 0

    def cut(tensor: Tensor) -> Tensor:
        axes = [axis for axis, size in enumerate(tensor.shape) if 0 <= size - length <= 4]
        return tensor.narrow(axes[0], 0, length) if tensor.ndim > 2 and len(axes) == 1 else tensor

    return {name: cut(tensor) for name, tensor in outputs.items()} if length > 1 else outputs


def is_plain(tensor: Tensor) -> bool:
    is_special = tensor.is_nested or tensor.is_quantized or tensor.is_meta
    return tensor.layout == torch.strided and not is_special


def as_array(tensor: Tensor) -> np.ndarray:
    """The values, which may share the tensor's memory."""
    if tensor.dtype in (torch.bfloat16, torch.float16):
        tensor = tensor.float()
    return tensor.numpy(force=True)
