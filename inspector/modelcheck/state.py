"""Leave the model as it was, and take the noise out of its runs."""

import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules import module as modules
from torch.overrides import TorchFunctionMode

from ..collate.loading.hooks import own_randomness
from .tensors import is_plain, map_tensors

_NARROWING = ("float", "half", "bfloat16")
_NOISE = ("randn", "randn_like", "normal_")
_FILLED = {"rand_like": 0.5, "empty": 0, "empty_like": 0, "new_empty": 0}
_UPDATES = ("__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__", "__ipow__")


class Snapshot:
    """A model's attributes, hooks, modes, buffers and gradients, and if asked, its weights."""

    def __init__(self, model: nn.Module, *, weights: bool) -> None:
        self._modules = [(each, each.training, dict(vars(each))) for each in model.modules()]
        held = [value for *_, attributes in self._modules for value in attributes.values()]
        self._containers = [(v, copy(v)) for v in held if isinstance(v, dict | list | set)]
        self._generators = [(v, v.get_state()) for v in held if isinstance(v, torch.Generator)]
        tensors = [*model.buffers(), *(value for value in held if isinstance(value, Tensor))]
        self._values = [
            (tensor, tensor.data, tensor.detach().to("cpu", copy=True))
            for tensor in [*tensors, *(model.parameters() if weights else ())]
            if is_plain(tensor)
        ]
        self._gradients = [(each, each.grad, each.requires_grad) for each in model.parameters()]

    def restore(self) -> None:
        for module, training, attributes in self._modules:
            vars(module).clear()
            vars(module).update(attributes)
            module.training = training  # TorchScript keeps it elsewhere
        for container, content in self._containers:
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(content)
        for generator, state in self._generators:
            generator.set_state(state)
        for tensor, storage, values in self._values:
            if not torch.equal(storage.cpu(), values):
                storage.copy_(values)
            tensor.data = storage
        for weight, gradient, is_trained in self._gradients:
            weight.grad, weight.requires_grad = gradient, is_trained


def random_state(device: torch.device) -> tuple[Any, ...]:
    """A value that changes with every draw from a global generator."""
    states = [torch.get_rng_state()]
    if device.type != "cpu":
        states.append(torch.get_device_module(device).get_rng_state(device))
    _, keys, *position = np.random.get_state()
    return random.getstate(), np.array(keys).tobytes(), position, [s.tolist() for s in states]


def seed_everything(seed: int, device: torch.device) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        state = torch.Generator(device).manual_seed(seed).get_state()
        torch.get_device_module(device).set_rng_state(state, device)


@contextmanager
def watching(
    model: nn.Module, enter: Callable[[str], None], leave: Callable[[Any], None]
) -> Iterator[None]:
    """Tell of each call of the model's modules. Global hooks also see into compiled wrappers."""
    names = {id(module): name for name, module in model.named_modules()}

    def before(module: nn.Module, _: Any) -> None:
        if id(module) in names:
            enter(names[id(module)])

    def after(module: nn.Module, _: Any, output: Any) -> None:
        if id(module) in names:
            leave(output)

    with (
        modules.register_module_forward_pre_hook(before),
        modules.register_module_forward_hook(after, always_call=True),
    ):
        yield


def uses_batch_statistics(name: str, kwargs: dict[str, Any]) -> bool:
    """Whether an operation is a batch norm that will use running statistics in evaluation."""
    return name == "batch_norm" and bool(kwargs.get("training"))


def is_in_place(name: str) -> bool:
    return name in _UPDATES or (name.endswith("_") and not name.endswith("__"))


class Steady(TorchFunctionMode):
    """Runs code without dropout or noise, and if `precise`, in float64 whatever its weights are.

    In float64 rounding moves an output by 1e-15, so any real leak stands far above it. Without
    `batch_statistics`, a batch norm uses its running ones, even in training.
    """

    def __init__(self, *, precise: bool, batch_statistics: bool = False) -> None:
        super().__init__()
        self.precise, self._batch_statistics = precise, batch_statistics

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        if "dropout" in name and "training" in kwargs:
            kwargs["training"] = False
        if not self._batch_statistics and uses_batch_statistics(name, kwargs):
            kwargs["training"] = args[1] is None
        result = self._widened(func, name, args, kwargs) if self.precise else func(*args, **kwargs)
        if name in _NOISE:  # not quite zero, since a model may rescale it
            result.data.copy_(1e-15 * torch.arange(result.shape[-1]) if result.ndim else 0)
        elif name in _FILLED:
            result.data.fill_(_FILLED[name])
        return result

    def _widened(self, func: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        if name in ("__get__", "__set__"):
            return _wide(func(*args), tensors=False)
        wide = [map_tensors(_wide(each), lambda _, tensor: _wide(tensor)) for each in args]
        if name in _NARROWING:
            return wide[0].double()
        result = func(*wide, **{key: _wide(each) for key, each in kwargs.items()})
        if is_in_place(name) and wide and wide[0] is not args[0]:
            args[0].data.copy_(wide[0])
        return result


def _wide(value: Any, tensors: bool = True) -> Any:
    if isinstance(value, torch.dtype) and (value.is_floating_point or value.is_complex):
        return torch.complex128 if value.is_complex else torch.float64
    return value.to(_wide(value.dtype)) if tensors and isinstance(value, Tensor) else value


@contextmanager
def default_float64() -> Iterator[None]:
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


@contextmanager
def zeros_moved(model: nn.Module) -> Iterator[None]:
    """Give small values to weights that are still all zero, as training will. They hide leaks."""
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    weights = [each.data for each in trained or model.parameters() if each.is_floating_point()]
    zeros, generator = [each for each in weights if not each.any()], torch.Generator()
    try:
        for each in zeros:
            each.copy_(0.05 * torch.randn(each.shape, generator=generator, device="cpu"))
        yield
    finally:
        for each in zeros:
            each.zero_()


@contextmanager
def own_generators(model: nn.Module) -> Iterator[None]:
    """Leave the global generators as they were, with those of the devices that the model is on."""
    devices = {each.device for each in [*model.parameters(), *model.buffers()]}
    with own_randomness(), ExitStack() as stack:
        for device in (each for each in devices if each.type != "cpu"):
            stack.enter_context(torch.random.fork_rng([device], device_type=device.type))
        yield
