"""Charts to hover over, brush and click, as Vega-Lite specs. Their data is already aggregated."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from ...collate.config.signal import Length
from ...plan import Choice, Figures, LengthCurve, LengthTrial
from ...present.lengths import Bar
from ...present.palette import CROPPED, GROUPS, INK, PADDED, REAL
from ...present.units import Units

Spec = dict[str, Any]
_TIGHT = {"titlePadding": 6, "labelPadding": 4, "titleFontSize": 12}
_GUTTER = 46  # pixels for the labels of a y axis, so that charts above each other line up
_RULE: Spec = {"type": "rule", "color": INK, "strokeDash": [5, 3], "strokeWidth": 1.5}
_LABEL: Spec = {"type": "text", "color": INK, "y": 6, "fontWeight": "bold", "fontSize": 12}


def histogram(
    bars: Sequence[Bar], units: Units, *, log_x: bool, log_y: bool = False, by: str | None = None
) -> Spec:
    """Lengths, with a selection `brush` over `low`, and if stacked, `bar` of a `group`."""
    layer = _bars(bars, units, log_x, log_y)
    layer["params"] = [{"name": "brush", "select": {"type": "interval", "encodings": ["x"]}}]
    if by:
        click = {"type": "point", "fields": ["group"], "toggle": False}
        layer["params"].append({"name": "bar", "select": click})
        layer["encoding"]["opacity"] = {"condition": {"param": "bar", "value": 1}, "value": 0.35}
        groups = list(dict.fromkeys(bar.group for bar in bars))
        layer["encoding"]["color"] = {
            "field": "group",
            "type": "nominal",
            "scale": {"domain": groups, "range": list(GROUPS)},
            "legend": {"title": by.capitalize(), "labelLimit": 180},
        }
        layer["encoding"]["tooltip"].append({"field": "group", "title": by.capitalize()})
    return {"height": 270, "layer": [layer]}


def limit_histogram(bars: Sequence[Bar], units: Units, length: Length, *, log_x: bool) -> Spec:
    """Lengths, with the limits drawn on them and the clips beyond them coloured."""
    layer = _bars(bars, units, log_x, False)
    layer["encoding"]["color"] = {
        "field": "group",
        "scale": {"domain": ["within", "beyond"], "range": [REAL, CROPPED]},
        "legend": None,
    }
    low, high = layer["encoding"]["x"]["scale"]["domain"]
    limits = [
        {"limit": limit, "words": f"{name} {units.length(limit)}"}
        | {"flip": float(limit > low + 0.75 * (high - low))}
        for name, limit in (("min", length.min_seconds), ("max", length.max_seconds))
        if limit and low <= limit <= high
    ]
    x = layer["encoding"]["x"] | {"field": "limit"}
    side = {
        "align": {"expr": "datum.flip ? 'right' : 'left'"},
        "dx": {"expr": "5 - 10 * datum.flip"},
    }
    markers = [
        {"mark": _RULE, "encoding": {"x": x}},
        {"mark": _LABEL | side, "encoding": {"x": x, "text": {"field": "words"}}},
    ]
    return _following(165, (layer.pop("data")["values"], [layer]), (limits, markers))


def _following(height: int, *parts: tuple[list[dict[str, Any]], list[Spec]]) -> Spec:
    """A chart of rows, each list with its layers, that follows a control.

    The rows travel as tables beside the spec. The browser then moves only their marks, where a
    changed spec would be compiled anew, which takes longer than all the rest of the page.
    """
    tables = {f"rows{n}": pa.Table.from_pylist(rows) for n, (rows, _) in enumerate(parts)}
    layers = [
        layer | {"data": {"name": name}}
        for name, (_, drawn) in zip(tables, parts, strict=True)
        for layer in drawn
    ]
    return {"height": height, "datasets": tables, "layer": layers}


def limit_curve(
    curve: LengthCurve,
    bars: Sequence[Bar],
    units: Units,
    limit: float,
    now: Figures | None,
    *,
    log_x: bool,
) -> Spec:
    """Padding and loss against the maximum length, with a selection `pick` of a `limit`.

    Its axis lines up with that of the histogram of `bars`.
    """
    colours = {"padding": PADDED, "lost": CROPPED}
    if curve.deferred.any():
        colours["deferred"] = CROPPED
    rows = [
        {"limit": at, **{name: float(getattr(curve, name)[number]) for name in colours}}
        for number, at in enumerate(curve.max_seconds.tolist())
    ]
    x = _length_axis("limit", f"Maximum length ({units.name})", bars, log_x)
    here = {"limit": min(limit, rows[-1]["limit"])}
    here |= {name: getattr(now, name) for name in colours} if now else {}
    lines, dots = [], [{"mark": _RULE, "encoding": {"x": x}}]
    for name, colour in colours.items():
        y = _axis(name, "Share (%)", format=".0%", tickCount=4, minExtent=_GUTTER)
        line = {"type": "line", "color": colour, "strokeWidth": 2.5}
        line["strokeDash"] = [6, 4] if name == "deferred" else [1, 0]
        dot = {"type": "circle", "color": colour, "size": 110, "opacity": 1}
        lines.append({"mark": line, "encoding": {"x": x, "y": y}})
        dots.append({"mark": dot, "encoding": {"x": x, "y": y}})
    nearest = {"type": "point", "fields": ["limit"], "nearest": True, "toggle": False}
    picker = {
        "mark": {"type": "rule", "opacity": 0, "cursor": "pointer"},
        "params": [{"name": "pick", "select": nearest}],
        "encoding": {
            "x": x,
            "tooltip": [
                {"field": "limit", "title": f"Maximum ({units.name})"},
                *({"field": name, "title": name.capitalize(), "format": ".1%"} for name in colours),
            ],
        },
    }
    return _following(190, (rows, lines), ([here], dots), (rows, [picker]))


def accuracy_curve(
    trial: LengthTrial,
    bars: Sequence[Bar],
    units: Units,
    limit: float | None,
    *,
    log_x: bool,
    is_stale: bool,
) -> Spec:
    """Accuracy against the maximum length, with a selection `pick` of a length's `number`."""
    x = _length_axis("limit", f"Maximum length ({units.name}). Click to set it", bars, log_x)
    low, longest = x["scale"]["domain"]
    x["scale"]["domain"] = [min(low, *(row.reach for row in trial.lengths)), longest]
    rows = [
        {"number": number, "limit": min(row.reach, longest), "name": trial.name(row)}
        | {"accuracy": row.accuracy, "spread": row.spread, "time": row.time}
        for number, row in enumerate(trial.lengths)
    ]
    y = _axis("accuracy", "Accuracy (%)", format=".0%", tickCount=4, minExtent=_GUTTER)
    y["scale"] = {"zero": False}
    place, colour = {"x": x, "y": y}, INK if is_stale else REAL
    band = {"x": x, "y": y | {"field": "low"}, "y2": {"field": "high"}}
    ring = {"type": "point", "size": 260, "color": colour, "strokeWidth": 2, "opacity": 1}
    marked = [row for row, tried in zip(rows, trial.lengths, strict=True) if tried is trial.marked]
    nearest = {"type": "point", "fields": ["number"], "nearest": True, "toggle": False}
    tooltip = [
        {"field": "name", "title": "Maximum"},
        {"field": "accuracy", "title": "Accuracy", "format": ".1%"},
        {"field": "time", "title": "Time against no limit", "format": ".2f"},
    ]
    ends = [
        {"calculate": "datum.accuracy - datum.spread", "as": "low"},
        {"calculate": "min(datum.accuracy + datum.spread, 1)", "as": "high"},
    ]
    layers: list[Spec] = [
        {
            "mark": {"type": "area", "color": colour, "opacity": 0.2},
            "encoding": band,
            "transform": ends,
        },
        {"mark": {"type": "line", "color": colour, "point": {"color": colour}}, "encoding": place},
        {"mark": ring, "encoding": place, "data": {"values": marked}},
        marker(min(limit or longest, longest), "")[0],
        {
            "mark": {"type": "rule", "opacity": 0, "cursor": "pointer"},
            "params": [{"name": "pick", "select": nearest}],
            "encoding": {"x": x, "tooltip": tooltip},
        },
    ]
    return {"height": 190, "layer": [{"data": {"values": rows}} | layer for layer in layers]}


def tradeoff(choices: Sequence[Choice], now: Figures) -> Spec:
    """Padding against repeat rate, with a selection `pick` of a choice's `number`."""
    rows = [
        {
            "number": number,
            "strategy": choice.name,
            "detail": choice.detail,
            "padding": choice.figures.padding,
            "repeat": choice.figures.repeat_rate,
            "steps": choice.figures.steps,
        }
        for number, choice in enumerate(choices)
    ]
    ticks = [0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1]
    x = _axis("repeat", "Repeat rate (% of batch-mates met again)", format=".0%", values=ticks)
    x["scale"] = {"type": "sqrt", "domain": [0, 1]}
    place = {"x": x, "y": _axis("padding", "Padding (%)", format=".0%", tickCount=5)}
    names = list(dict.fromkeys(choice.name for choice in choices))
    legend = {"title": None, "orient": "top", "columns": 3, "rowPadding": 2, "offset": 4}
    hues = [INK, GROUPS[4], GROUPS[1], GROUPS[0], GROUPS[2], GROUPS[7], GROUPS[5]]
    colour = {"field": "strategy", "scale": {"domain": names, "range": hues}, "legend": legend}
    here = {"values": [{"repeat": now.repeat_rate, "padding": now.padding}]}
    ring = {"type": "point", "size": 330, "color": REAL, "strokeWidth": 2.5, "filled": False}
    label = {"type": "text", "text": "yours", "color": INK, "fontWeight": "bold", "fontSize": 13}
    label |= {"dx": 14, "dy": -12, "align": "left"}
    if now.repeat_rate > 0.7:
        label |= {"dx": -14, "align": "right"}
    return {
        "height": 360,
        "layer": [
            {
                "data": {"values": rows},
                "mark": "line",
                "encoding": place | {"color": colour, "order": {"field": "number"}},
            },
            {"data": here, "mark": ring, "encoding": place},
            {"data": here, "mark": label, "encoding": place},
            {
                "data": {"values": rows},
                "mark": {"type": "circle", "size": 90, "opacity": 1, "cursor": "pointer"},
                "params": [{"name": "pick", "select": {"type": "point", "fields": ["number"]}}],
                "encoding": place
                | {
                    "color": colour,
                    "tooltip": [
                        {"field": "detail", "title": "Batching"},
                        {"field": "padding", "title": "Padding", "format": ".1%"},
                        {"field": "repeat", "title": "Repeat rate", "format": ".1%"},
                        {"field": "steps", "title": "Steps", "format": ","},
                    ],
                },
            },
        ],
    }


def _axis(field: str, title: str, **axis: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, "axis": axis | _TIGHT}


def _length_axis(field: str, title: str, bars: Sequence[Bar], log: bool) -> Spec:
    span = [min(bar.low for bar in bars), max(bar.high for bar in bars)]
    scale = {"type": "log" if log else "linear", "domain": span, "nice": False}
    return _axis(field, title, grid=False, tickCount=8, format=",~r") | {"scale": scale}


def _bars(bars: Sequence[Bar], units: Units, log_x: bool, log_y: bool) -> Spec:
    x = _length_axis("low", f"Length ({units.name})", bars, log_x)
    y = _axis("top", "Clips (count)", tickCount=4, tickMinStep=1, format=",d", minExtent=_GUTTER)
    if log_y:
        y["scale"] = {"type": "symlog"}
        y["axis"] |= {"values": [0, *(10**power for power in range(9))], "format": ",d"}
    return {
        "data": {"values": [bar._asdict() for bar in bars]},
        "mark": {"type": "rect", "color": REAL, "x2Offset": -1},
        "encoding": {
            "x": x,
            "x2": {"field": "high"},
            "y": y,
            "y2": {"field": "bottom"},
            "tooltip": [
                {"field": "low", "title": f"From ({units.name})", "format": ",.4~r"},
                {"field": "high", "title": f"To ({units.name})", "format": ",.4~r"},
                {"field": "clips", "title": "Clips", "format": ","},
            ],
        },
    }


def marker(at: float, words: str, *, flip: bool = False) -> list[Spec]:
    x = {"x": {"datum": at, "type": "quantitative"}}
    label = _LABEL | {"text": words, "align": "right" if flip else "left", "dx": -5 if flip else 5}
    return [{"data": {"values": [{}]}, "mark": mark, "encoding": x} for mark in (_RULE, label)]
