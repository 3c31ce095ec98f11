"""Find the operations at which a clip's values in a batch first depart from its values alone.

Every torch operation is seen, so plain code between modules is too. A value that differs carries
the *roots* of its inputs, or if they have none, is a root itself. One that agrees again carries
none, so a table of relative positions or a reshape, whose difference dies out, is never blamed.
The first root that reaches the output is a culprit. It is given its values from the run alone, and
the batch is run again to show the next.
"""

import os
import sys
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from .alignment import Known, Place, agrees, closest
from .state import is_in_place, uses_batch_statistics, watching
from .tensors import Path, as_array, is_plain, map_tensors, named_tensors

_NOT_THEIRS = tuple(os.path.dirname(file) + os.sep for file in (torch.__file__, __file__))


class Site(NamedTuple):
    """One operation of a run. It has the same site in another run, even past a branch."""

    module: str
    call: int
    file: str
    line: int
    operation: str
    repeat: int


Slot = tuple[Site, Path]
"""An argument or a result of an operation. Its path begins with "in" or "out"."""
RETURN = Site("", 0, "", 0, "return", 0)


class Tracer(TorchFunctionMode):
    """Gives each operation its site, and notes the batch norms that use the batch's statistics."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self._model, self._stack = model, [("", 0)]
        self._counts: Counter[Any] = Counter()
        self.order: dict[Site, int] = {}
        self.batch_norms: list[Site] = []

    def __enter__(self) -> Self:
        self._hooks = ExitStack()
        self._hooks.enter_context(watching(self._model, self._enter, self._leave))
        return super().__enter__()  # type: ignore[no-untyped-call]

    def __exit__(self, *details: Any) -> None:
        self._hooks.close()
        super().__exit__(*details)  # type: ignore[no-untyped-call]

    def _enter(self, name: str) -> None:
        self._counts[name] += 1
        self._stack.append((name, self._counts[name]))

    def _leave(self, output: Any) -> None:
        self._stack.pop()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name == "__get__" and not isinstance(result := func(*args), Tensor):
            return result
        frame: Any = sys._getframe(1)
        while frame.f_code.co_filename.startswith(_NOT_THEIRS) and frame.f_code.co_name != "run":
            frame = frame.f_back
        is_theirs = not frame.f_code.co_filename.startswith(_NOT_THEIRS)
        file, line = (frame.f_code.co_filename, frame.f_lineno) if is_theirs else ("", 0)
        self._counts[key := (*self._stack[-1], file, line, name)] += 1
        site = Site(*key, self._counts[key])
        self.order[site] = len(self.order)
        if uses_batch_statistics(name, kwargs) and args[1] is not None:
            self.batch_norms.append(site)
        with torch._C.DisableTorchFunction():
            args, kwargs = self.before(site, (args, kwargs))
        result = func(*args, **kwargs)
        with torch._C.DisableTorchFunction():
            changed = self.after(site, args[0] if name == "__setitem__" else result)
        return None if name == "__setitem__" else changed

    def finish(self, outputs: dict[str, Tensor]) -> None:
        with torch._C.DisableTorchFunction():
            self.before(RETURN, outputs)

    def before(self, site: Site, inputs: Any) -> Any:
        return inputs

    def after(self, site: Site, result: Any) -> Any:
        return result


def _is_data(tensor: Tensor) -> bool:
    return is_plain(tensor) and not isinstance(tensor, nn.Parameter)


def _version(tensor: Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


class Recorder(Tracer):
    """Keeps the arguments and results of a run of one clip alone."""

    def __init__(self, model: nn.Module, constant: set[Slot]) -> None:
        super().__init__(model)
        self.values: dict[Slot, np.ndarray] = {}
        self._constant, self._copies = constant, WeakIdKeyDictionary()

    def before(self, site: Site, inputs: Any) -> Any:
        self._keep(site, inputs, "in")
        return inputs

    def after(self, site: Site, result: Any) -> Any:
        self._keep(site, result, "out")
        return result

    def _keep(self, site: Site, value: Any, side: str) -> None:
        for path, tensor in named_tensors(value, (side,)):
            if _is_data(tensor) and (site, path) not in self._constant:
                is_written = side == "out" and is_in_place(site.operation)
                if is_written or self._copies.get(tensor, (None,))[0] != _version(tensor):
                    self._copies[tensor] = _version(tensor), as_array(tensor).copy()
                self.values[site, path] = self._copies[tensor][1]

    def same_in(self, other: "Recorder") -> set[Slot]:
        """The slots that don't depend on the signal, if `other` ran on a different one."""
        theirs = other.values
        return {
            s
            for s, own in self.values.items()
            if np.array_equal(own, theirs.get(s, ()), equal_nan=True)
        }


class Root(NamedTuple):
    slot: Slot
    """Where the values can be put right."""
    site: Site
    """What to blame."""


@dataclass
class _Note:
    """What is known of a tensor in the batch's run."""

    roots: frozenset[Root]
    origin: Site
    compared: Any = field(default=(None, None))
    """The array that it was held against, and its own version then."""
    spans: Known = field(default_factory=dict)


class Comparer(Tracer):
    """Holds a run of a batch against the record of one of its clips, and repairs known culprits."""

    def __init__(
        self, alone: Recorder, place: Place, tolerance: float, repairs: set[Slot], names: set[str]
    ) -> None:
        super().__init__(alone._model)
        self._alone, self._place, self._tolerance = alone, place, tolerance
        self._repairs, self._names = repairs, names
        self._calls = {(site.module, site.call) for site in alone.order}
        self._notes = WeakIdKeyDictionary()
        self._carried: frozenset[Root] = frozenset()
        self._latest: frozenset[Root] = frozenset()
        self._found: dict[Root, int] = {}
        self._known: Known = {}

    def first_root(self) -> Root | None:
        """After the run, the earliest root that reached the output."""
        return min(self._carried, key=self._found.__getitem__, default=None)

    def before(self, site: Site, inputs: Any) -> Any:
        def check(path: Path, tensor: Tensor) -> Tensor:
            if not _is_data(tensor) or (site is RETURN and path[1] not in self._names):
                return tensor
            own, note = self._alone.values.get((site, path)), self._notes.get(tensor)
            if note is None and own is None:
                return tensor
            note = note or self._unseen(self._holder())
            if own is not None and (
                own is not note.compared[0] or _version(tensor) != note.compared[1]
            ):  # it comes from an operation that the lone clip didn't have, or from outside torch
                tensor, note = self._compared((site, path), tensor, note, copy=True)
            self._carried |= note.roots
            self._known |= note.spans
            return tensor

        self._carried = frozenset()
        return map_tensors(inputs, check, ("in",))

    def after(self, site: Site, result: Any) -> Any:
        # A call that the lone clip never made, as in a loop over time, is its caller's doing.
        module, call = next((c for c in self._stack[::-1] if c in self._calls), self._stack[0])
        origin = site if site in self._alone.order else site._replace(module=module, call=call)

        if "conv" in site.operation or "pool" in site.operation:  # it reads what a pad only moved
            self._carried = frozenset(r for r in self._carried if r.site.operation != "pad")

        def check(path: Path, tensor: Tensor) -> Tensor:
            note = _Note(self._carried, origin)
            if _is_data(tensor) and (site, path) in self._alone.values:
                copy = not is_in_place(site.operation)
                tensor, note = self._compared((site, path), tensor, note, copy=copy)
            self._notes[tensor], self._latest = note, note.roots
            return tensor

        return map_tensors(result, check, ("out",))

    def _compared(
        self, slot: Slot, tensor: Tensor, note: _Note, copy: bool
    ) -> tuple[Tensor, _Note]:
        own, roots = self._alone.values[slot], note.roots
        if slot in self._repairs:
            index = closest(own, as_array(tensor), self._place, self._known)
            if index is not None:
                tensor = tensor.clone() if copy else tensor
                tensor[index] = torch.from_numpy(own).to(tensor)
        spans: Known = {}
        verdict = agrees(own, as_array(tensor), self._place, self._tolerance, spans)
        if verdict:
            roots = frozenset()
        elif verdict is False and not roots:
            roots = frozenset([root := Root(slot, note.origin)])
            self._found[root] = len(self._found)
        self._notes[tensor] = note = _Note(roots, note.origin, (own, _version(tensor)), spans)
        return tensor, note

    def _leave(self, output: Any) -> None:
        with torch._C.DisableTorchFunction():
            for _, tensor in named_tensors(output):
                self._notes.setdefault(tensor, self._unseen(self._stack[-1][0]))
        super()._leave(output)

    def _unseen(self, module: str) -> _Note:
        """For a tensor made out of torch's sight, as by NumPy or TorchScript, in a module."""
        return _Note(self._latest, Site(module, 0, "", 0, "", 0))

    def _holder(self) -> str:
        """The innermost running module that has modules of its own."""
        names = (name for name, _ in self._stack[::-1])
        return next(
            (n for n in names if any(True for _ in self._model.get_submodule(n).children())), ""
        )
