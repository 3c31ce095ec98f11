"""Small models that are sound or faulty by their construction, and an oracle for which.

Each entry gives the culprits that were built in. A model takes `(x, lengths)`, with `x` as
[batch, time, 6], unless its entry has a `forward` of its own.
"""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from inspector import CollateConfig, Collator

W, CLASSES = 6, 5
CONFIG = CollateConfig().updated(
    {"items": {"sample_rate": 100, "axes": "time_features"}, "batching.batch_size": 8}
)


def clips(count=16, shortest=12, longest=60):
    draws = np.random.default_rng(0)
    return [
        {
            "features": draws.normal(size=(n, W)).astype("f"),
            "label": int(n % CLASSES),
            "id": f"c{i}",
        }
        for i, n in enumerate(draws.integers(shortest, longest, count))
    ]


def real(x, lengths):
    return torch.arange(x.shape[1], device=x.device) < lengths[:, None]


def masked(x, lengths):
    return x * real(x, lengths)[..., None]


def mean(x, lengths):
    return masked(x, lengths).sum(1) / lengths[:, None]


def over_time(layer, x):
    return layer(x.mT).mT


def conv(size=3, **options):
    return nn.Conv1d(W, W, size, **{"padding": size // 2} | options)


def linear(width=W):
    return nn.Linear(W, width)


def encoder(**options):
    layer = nn.TransformerEncoderLayer(W, 2, 8, 0.3, **{"batch_first": True} | options)
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=options.get("batch_first", True))


class Net(nn.Module):
    def __init__(self, run, **layers):
        super().__init__()
        self.run = run
        for name, layer in layers.items():
            setattr(self, name, layer)

    def forward(self, *inputs):
        return self.run(self, *inputs)


@dataclass
class Entry:
    make: object
    culprits: list
    causes: list = field(default_factory=list)
    training: list = field(default_factory=list)
    settings: dict = field(default_factory=dict)
    forward: object = None

    def build(self):
        torch.manual_seed(0)
        model = self.make()
        call = self.forward or (lambda m, b: m(b["inputs"], b["lengths"]))
        return model, lambda batch: call(model, batch), CONFIG.updated(self.settings)


def net(run, *culprits, training=(), settings=None, forward=None, **layers):
    """`culprits` are "name:cause", and each layer is a function that makes it."""
    names, causes = ([each.split(":")[n] for each in culprits] for n in (0, 1))
    make = lambda: Net(run, **{name: layer() for name, layer in layers.items()})  # noqa: E731
    return Entry(make, names, causes, list(training), settings or {}, forward)


def packed_rnn(m, x, n):
    out, (h, _) = m.rnn(pack_padded_sequence(x, n, batch_first=True, enforce_sorted=False))
    return pad_packed_sequence(out, batch_first=True)[0], m.head(h[-1])


def relative_attention(m, x, n, mask=True):
    """Transformer-XL's, with a table of 2T − 1 positions and its shift."""
    rows, time, _ = x.shape
    table = m.table(
        torch.sin(torch.arange(time - 1, -time, -1).to(x)[:, None] / torch.arange(1, W + 1))
    )
    table, query = torch.empty_like(table).copy_(table), m.query(x)
    shifted = F.pad(query @ table.type_as(x).T, (1, 0)).view(rows, 2 * time, time)[:, 1:]
    scores = query @ x.mT + shifted.reshape(rows, time, 2 * time - 1)[..., :time]
    if mask:
        scores = scores + -1e9 * ~real(x, n)[:, None]
    return x + scores.softmax(-1) @ x


def relative(mask=True):
    return lambda: Net(
        lambda m, x, n: relative_attention(m, x, n, mask), table=linear(), query=linear()
    )


def conformer(m, x, n):
    x = m.attention(x, n)
    x = x + over_time(m.depthwise, m.norm(x))
    return m.again(x, n)


def cell_loop(m, x, n, stop=False):
    state = x.new_zeros(len(x), W)
    for time in range(x.shape[1]):
        new = m.cell(x[:, time], state)
        state = torch.where((time < n)[:, None], new, state) if stop else new
    return m.head(state)


def in_place(m, x, n):
    x = m.first(x)
    for row, length in enumerate(n):
        x[row, length:].zero_()
    return over_time(m.conv, x).relu_()


def strided(m, x, n):
    x, n = over_time(m.one, x).relu(), (n + 1) // 2
    x, n = over_time(m.two, masked(x, n)), (n + 1) // 2
    return {"scores": m.head(x).log_softmax(-1).transpose(0, 1), "lengths": n}


def masked_norm(m, x, n):
    x = m.first(x)
    centred = masked(x - mean(x, n)[:, None], n)
    return centred / (mean(centred**2, n)[:, None] + 1e-5).sqrt()


def image(m, x, n):
    x = m.two(m.pool(m.one(x.mT[:, None]).relu()))
    return m.head(x.flatten(1, 2).amax(-1))


def hidden_by_zeros():
    model = Net(lambda m, x, n: over_time(m.conv, m.norm(x)), norm=nn.LayerNorm(W), conv=conv())
    assert not model.norm.bias.any()
    return model


def in_half(dtype, run, **layers):
    return lambda: Net(run, **{name: layer() for name, layer in layers.items()}).to(dtype)


def autocast(m, x, n):
    with torch.autocast("cpu", torch.bfloat16):
        return m.head(mean(m.encoder(x, src_key_padding_mask=~real(x, n)), n)).float()


def gru(**options):
    return lambda: nn.GRU(W, W, **{"batch_first": True} | options)


def head(width=W):
    return lambda: nn.Linear(width, CLASSES)


LEFT = {"padding.side": "left"}
SOUND = {
    "masked convolutions": net(
        lambda m, x, n: m.head(mean(over_time(m.two, masked(over_time(m.one, x).relu(), n)), n)),
        one=conv, two=conv, head=head(),
    ),
    "causal convolutions with a chomp": net(
        lambda m, x, n: m.two(m.one(x.mT)[..., :-2].relu())[..., :-2],
        one=lambda: conv(padding=2), two=lambda: conv(padding=2),
    ),
    "convolutions without padding": net(
        lambda m, x, n: m.layers(x.mT),
        layers=lambda: nn.Sequential(conv(padding=0, stride=2), nn.Dropout(), conv(padding=0)),
    ),
    "subsampling, time first, in a dict": net(
        strided, one=lambda: conv(stride=2), two=lambda: conv(stride=2), head=head()
    ),
    "a one-way GRU at each clip's last step": net(
        lambda m, x, n: m.head(m.rnn(x)[0][torch.arange(len(x)), n - 1]).squeeze(),
        rnn=gru(num_layers=2, dropout=0.5), head=head(),
    ),
    "a packed two-way LSTM": net(
        packed_rnn, rnn=lambda: nn.LSTM(W, W, bidirectional=True), head=head()
    ),
    "a masked Transformer": net(
        lambda m, x, n: m.head(mean(m.encoder(x, src_key_padding_mask=~real(x, n)), n)),
        encoder=encoder, head=head(),
    ),
    "relative positions": net(lambda m, x, n: m.attention(x, n), attention=relative()),
    "a mean that is rescaled": net(
        lambda m, x, n: m.head(masked(m.first(x), n).mean(1) * x.shape[1] / n[:, None]),
        first=linear, head=head(),
    ),
    "a masked norm over time": net(masked_norm, first=linear),
    "a loop that stops at each end": net(
        lambda m, x, n: cell_loop(m, x, n, stop=True), cell=lambda: nn.GRUCell(W, W), head=head()
    ),
    "masking in place": net(in_place, first=linear, conv=conv),
    "a list of clips": net(
        lambda m, x, n: [m.rnn(row[:length])[0] for row, length in zip(x, n, strict=True)],
        rnn=gru(bidirectional=True),
    ),
    "real frames end to end": net(lambda m, x, n: m.head(x[real(x, n)]), head=head()),
    "noise and dropout that stay on": net(
        lambda m, x, n: m.head(F.dropout(x + torch.randn_like(x))), head=head()
    ),
    "noise that is rescaled": net(
        lambda m, x, n: m.head(x) + 1e-5 * F.normalize(torch.randn(len(x), 1, 5), 2, 2, 0),
        head=head(),
    ),
    "BatchNorm": net(
        lambda m, x, n: m.head(m.late(mean(over_time(m.early, m.first(x)), n))),
        training=["early", "late"], first=linear, head=head(),
        early=lambda: nn.BatchNorm1d(W), late=lambda: nn.BatchNorm1d(W),
    ),
    "padding on the left": net(
        lambda m, x, n: m.head(over_time(m.conv, x)), settings=LEFT, conv=conv, head=head()
    ),
    "bfloat16": Entry(
        in_half(
            torch.bfloat16,
            lambda m, x, n: m.encoder(x, src_key_padding_mask=~real(x, n)), encoder=encoder,
        ),
        [],
    ),
    "autocast": net(autocast, encoder=lambda: encoder(norm_first=True), head=head()),
}  # fmt: skip
FAULTY = {
    "unmasked convolutions": net(
        lambda m, x, n: m.layers(x.mT), "layers.2:convolution", "layers.4:convolution",
        layers=lambda: nn.Sequential(conv(), nn.GELU(), conv(), nn.GELU(), conv(), conv(1)),
    ),
    "a stride that reads padding at odd lengths": net(
        lambda m, x, n: over_time(m.down, m.first(x)), "down:convolution",
        first=linear, down=lambda: conv(stride=2),
    ),
    "a convolution after a pad": net(
        lambda m, x, n: m.layers(m.first(x).mT), "layers.1:convolution", first=linear,
        layers=lambda: nn.Sequential(nn.ConstantPad1d(1, 0), conv(padding=0)),
    ),
    "GroupNorm": net(
        lambda m, x, n: m.head(mean(over_time(m.norm, m.first(x)), n)), "norm:norm",
        first=linear, norm=lambda: nn.GroupNorm(2, W), head=head(),
    ),
    "a mean between modules": net(
        lambda m, x, n: m.head(m.block(x)), "block:pooling",
        block=lambda: Net(lambda m, x: m.first(x).mean(1), first=linear()), head=head(),
    ),
    "the last step": net(
        lambda m, x, n: m.head(m.rnn(x)[0][:, -1]), ":last_step", rnn=gru(), head=head()
    ),
    "the last state": net(
        lambda m, x, n: m.head(m.rnn(x)[1][0]), "rnn:last_step", rnn=gru(), head=head()
    ),
    "a two-way GRU, then a mean": net(
        lambda m, x, n: m.head(m.rnn(x)[0].mean(1)), "rnn:two_way", ":pooling",
        rnn=gru(bidirectional=True), head=head(2 * W),
    ),
    "a GRU on a flipped batch": net(
        lambda m, x, n: m.rnn(x.flip(1))[0].flip(1), "rnn:recurrence", rnn=gru()
    ),
    "a loop over all steps": net(
        cell_loop, ":last_step", cell=lambda: nn.GRUCell(W, W), head=head()
    ),
    "an unmasked Transformer, time first": net(
        lambda m, x, n: m.encoder(x.transpose(0, 1)),
        "encoder.layers.0.self_attn:attention", "encoder.layers.1.self_attn:attention",
        encoder=lambda: encoder(batch_first=False),
    ),
    "a Conformer's convolution": net(
        conformer, "depthwise:convolution", attention=relative(), again=relative(),
        norm=lambda: nn.LayerNorm(W), depthwise=lambda: conv(5, groups=W),
    ),
    "relative positions without a mask": net(
        lambda m, x, n: m.attention(x, n), "attention:attention", attention=relative(False)
    ),
    "an image network": net(
        image, "two:convolution", ":pooling", one=lambda: nn.Conv2d(1, 2, 3, padding=1),
        pool=lambda: nn.MaxPool2d(2), two=lambda: nn.Conv2d(2, 2, 3, padding=1), head=head(),
    ),
    "two branches": net(
        lambda m, x, n: m.head(m.pool(x.mT)[..., 0] + mean(over_time(m.norm, x) ** 3, n)),
        "pool:pooling", "norm:norm",
        pool=lambda: nn.AdaptiveAvgPool1d(1), norm=lambda: nn.InstanceNorm1d(W), head=head(),
    ),
    "a division by the padded length": net(
        lambda m, x, n: m.head(masked(x, n).sum(1) / x.shape[1]), ":length", head=head()
    ),
    "batch_first forgotten": net(
        lambda m, x, n: m.head(m.rnn(x)[0]), "rnn:mates", rnn=gru(batch_first=False), head=head()
    ),
    "positions, with padding on the left": net(
        lambda m, x, n: m.head(x + m.table(torch.arange(x.shape[1]))), ":length",
        settings=LEFT, table=lambda: nn.Embedding(100, W), head=head(),
    ),
    "a leak that zero biases hide": Entry(hidden_by_zeros, ["conv"], ["convolution"]),
    "a small leak in bfloat16": Entry(
        in_half(
            torch.bfloat16, lambda m, x, n: mean(over_time(m.conv, m.first(x)), n),
            first=linear, conv=conv,
        ),
        ["conv"], ["convolution"],
    ),
    "NumPy between modules": net(
        lambda m, x, n: m.head(torch.from_numpy(m.first(x).detach().numpy().mean(1))), ":other",
        first=linear, head=head(),
    ),
    "a dataclass of outputs": net(
        lambda m, x, n: Outputs(m.head(x), m.head(x).std(1), object()), ":norm",
        head=head(),
    ),
}  # fmt: skip


@dataclass
class Outputs:
    frames: torch.Tensor
    pooled: torch.Tensor
    cache: object


def _values(output):
    if isinstance(output, torch.Tensor):
        return [output.flatten()] if output.is_floating_point() else []
    if isinstance(output, Outputs | dict):
        output = list((output if isinstance(output, dict) else vars(output)).values())
    return [v for each in output for v in _values(each)] if isinstance(output, list | tuple) else []


def leaks(forward, batches):
    """The oracle: whether some value that a clip gives alone is nowhere in its batch's output.

    It knows nothing of axes or layers. The model must be in float64, with no weight left at zero.
    """
    *alone, together = (torch.cat(_values(forward(batch))).detach() for batch in batches)
    rising, own = together.sort().values, torch.cat(alone)
    above = torch.searchsorted(rising, own).clamp(1, len(rising) - 1)
    return bool(
        torch.minimum((rising[above] - own).abs(), (rising[above - 1] - own).abs()).max() > 1e-9
    )


def as_if_trained(model):
    with torch.no_grad():
        for weight in model.double().eval().parameters():
            weight += 0.1 * torch.randn_like(weight)


def oracle_batches(config):
    items = clips(8)
    batches = [Collator(config)(each) for each in [*([item] for item in items), items]]
    return [batch | {"inputs": batch["inputs"].double()} for batch in batches]
