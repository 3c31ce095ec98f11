"""What a guilty operation does with padding, and where it stands in the source."""

import linecache
import re

from torch import nn

from ..plan.model.report import Cause, Culprit
from .trace import Root, Site

_OPERATIONS: dict[Cause, str] = {
    "norm": r"(group|instance|layer|batch|rms)_norm|normalize|(std|var)(_mean)?",
    "convolution": r"conv.*|unfold|pad|(max|avg|lp)_pool\dd.*",
    "attention": r".*attention.*|(log_)?softmax",
    "pooling": r"adaptive_.*|(nan)?(mean|sum|median)|a?max|a?min|logsumexp|topk|norm|.*vector_norm",
    "last_step": r"__getitem__|select|narrow|gather|index_select|unbind",
    "spectrum": r"i?stft|fft_.*|interpolate",
    "length": r"(__[ri]?)?(add|sub|mul|div|truediv)(_|__)?",
}


def cause_of(root: Root, model: nn.Module) -> Cause:
    site, module = root.site, model.get_submodule(root.site.module)
    if re.fullmatch(r"lstm|gru|rnn_(tanh|relu)", site.operation):
        is_state = root.slot[1] not in (("out", 0), ("out",))
        if getattr(module, "bidirectional", False):
            return "two_way"
        return "last_step" if is_state else "recurrence"
    if root.slot[1][0] == "in" and site.operation:
        return "last_step"
    causes = (name for name, each in _OPERATIONS.items() if re.fullmatch(each, site.operation))
    cause: Cause = next(causes, "other")
    is_norm = re.search("norm|cmvn", type(module).__name__, re.IGNORECASE)
    return "norm" if cause == "pooling" and is_norm else cause


def culprit_at(site: Site, cause: Cause, model: nn.Module) -> Culprit:
    return Culprit(
        module=site.module,
        kind=type(model.get_submodule(site.module)).__name__,
        cause=cause,
        place=f"{site.file.rpartition('site-packages/')[2]}:{site.line}" if site.file else "",
        code=linecache.getline(site.file, site.line).strip()[:200],
    )
