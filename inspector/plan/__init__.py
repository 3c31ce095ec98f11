"""Lengths + config -> figures, curves, comparisons and a recommendation.

Only trimming and the trial of lengths read any audio.
"""

from .compare import Choice, compare, tradeoffs, with_edges
from .device import fit_budget
from .epoch import Plan, estimate, plan_epoch
from .figures import GLOSSARY, Figures
from .limits import LengthCurve, length_choices, length_curve
from .losses import infinite_ctc, who_pays
from .offers import Offer
from .presets import PRESETS, Preset, apply_preset, preset_of
from .recommend import Recommendation, channel_changes, recommend, starting_config, with_evaluation
from .trial import LengthTrial, try_lengths
from .vocabulary import label_changes

__all__ = [
    "GLOSSARY",
    "PRESETS",
    "Choice",
    "Figures",
    "LengthCurve",
    "LengthTrial",
    "Offer",
    "Plan",
    "Preset",
    "Recommendation",
    "apply_preset",
    "channel_changes",
    "compare",
    "estimate",
    "fit_budget",
    "infinite_ctc",
    "label_changes",
    "length_choices",
    "length_curve",
    "plan_epoch",
    "preset_of",
    "recommend",
    "starting_config",
    "tradeoffs",
    "try_lengths",
    "who_pays",
    "with_edges",
    "with_evaluation",
]
