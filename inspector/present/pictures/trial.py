"""The curve of accuracy against the maximum length."""

from ...plan import LengthTrial
from ..palette import INK, REAL
from .canvas import Picture, panels


def accuracy_curve(trial: LengthTrial) -> Picture:
    """Evenly spaced lengths, each with its spread, and a ring around the one that is marked."""
    rows = sorted(trial.lengths, key=lambda row: row.reach)
    accuracies = [row.accuracy for row in rows]
    picture, (axis,) = panels(2.6, left=0.75, top=0.15)
    places = range(len(rows))
    axis.errorbar(places, accuracies, [row.spread for row in rows], fmt="o-", color=REAL, capsize=3)
    if marked := trial.marked:
        axis.plot(rows.index(marked), marked.accuracy, "o", ms=15, mfc="none", mec=INK)
    axis.set_xticks(places, [trial.name(row) for row in rows])
    axis.set(xlabel="Maximum length", ylabel="Accuracy")
    axis.margins(y=0.15)
    axis.yaxis.set_major_formatter("{x:.0%}")
    return picture
