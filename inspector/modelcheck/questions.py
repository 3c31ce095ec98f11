"""The questions of `check_model` in turn. One that can't be answered leaves a note."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import torch

from ..collate import CollateConfig
from ..collate.cuts import Cut
from ..plan.model import ModelReport
from ..plan.model.report import Gradient, Movement
from ..plan.offers import in_whole_rows
from .gradient import Step, try_hardest
from .padding import CLIPS, CannotTell, Judge, measure_movement, run_alone, short_cases
from .progress import Stages
from .runner import Arrays, Runner, describe_error
from .state import Steady, zeros_moved
from .timing import Timer

_SAME_GRADIENT = 0.005  # rounding can flip a ReLU, which moves a gradient by up to 0.1%
_EXACT = 1e-5  # float32 moves the gradient of a sound model by about 1e-7
_NO_ROUNDING = 0.25  # a larger movement is not put down to rounding, even in half precision
_GAPS = (2, 8, 32)


class Questions:
    def __init__(self, runner: Runner, stages: Stages, *, can_pack: bool) -> None:
        self._runner, self._stages, self._can_pack = runner, stages, can_pack
        self._judge: Judge | None = None
        self._alone: list[tuple[Cut, Arrays]] = []
        self._movement: Movement | None = None
        self._matters: bool | None = None
        self._differs_in_training = False
        self._notes: list[str] = []
        self._answers: dict[str, Any] = {}

    @contextmanager
    def _noting(self, question: str) -> Iterator[None]:
        try:
            yield
        except CannotTell as reason:
            self._notes.append(f"It can't tell {question}. {reason}")
        except Exception as error:
            self._notes.append(
                f"It can't tell {question}, as a run failed. {describe_error(error)}"
            )

    @property
    def _cuts(self) -> list[Cut]:
        return [cut for cut, _ in self._alone] or self._runner.batches.cuts[:CLIPS]

    def ask_about_padding(self) -> None:
        runner, stages = self._runner, self._stages
        with self._noting("whether padding matters"):
            runner.find_randomness()
            self._alone = run_alone(runner, stages)
            with zeros_moved(runner.model):
                judge = self._judge = Judge(runner, min(self._cuts, key=lambda cut: cut.length))
            self._movement, (group, row) = measure_movement(runner, judge, self._alone, stages)
            with zeros_moved(runner.model):
                cases = short_cases(runner, self._cuts)
                if runner.gap is None and row:
                    cases.append((runner.together([group.cuts[0], group.cuts[row]]), 1))
                differs = judge.find_culprits(cases, stages, "Looking for culprits")
                if not differs and self._movement.largest > 1e-5:
                    differs = judge.find_culprits([(group, row)], stages, "Looking closer")
            self._answers["culprit_details"] = judge.culprits()
            if differs and not (judge.is_complete and judge.culprits()):
                self._notes.append("Some of the difference could not be traced to a culprit.")
            if not differs and self._movement.largest > _NO_ROUNDING:
                raise CannotTell(
                    "The outputs move, but not when the model runs in float64. Its own precision "
                    "may overflow in a mask, or be too coarse for it."
                )
            if not differs and not judge.is_exact:
                raise CannotTell("The outputs agree, but are too coarse to show a small leak.")
            self._matters = differs

    def ask_about_training(self) -> None:
        runner, judge, stages = self._runner, self._judge, self._stages
        runner.set_mode(training=True)
        self._answers["clips_tried"], self._answers["failed_clips"] = try_hardest(runner, stages)
        with self._noting("which batching keeps the gradient"):
            cases = short_cases(runner, self._cuts)
            if judge is not None:
                with self._noting("what matters in training"), zeros_moved(runner.model):
                    # `steady` turns dropout off, so the code around it can stay in training mode.
                    runner.silence_random_modules(cases[-1][0], judge.steady)
                    known = {each.module for each in judge.culprits()}
                    judge.note_batch_norms(cases[-1][0])
                    differs = judge.find_culprits(cases[:3], stages, "Looking in training mode")
                    own = [each for each in judge.culprits() if each.module not in known]
                    self._answers["training_details"] = own
                    self._differs_in_training = differs or bool(own)
            runner.silence_random_modules(cases[-1][0])
            with zeros_moved(runner.model) if self._matters is None else nullcontext():
                self._compare_gradients()

    def _compare_gradients(self) -> None:
        runner, judge = self._runner, self._judge
        names = judge.names if judge else set()
        alone = {id(cut): {k: v for k, v in own.items() if k in names} for cut, own in self._alone}
        is_sound = not (self._matters or self._differs_in_training)
        noise = self._movement.largest if self._movement and self._matters is False else 0
        rounding = 10 * torch.finfo(runner.dtype).eps
        self._stages.show("Comparing gradients")
        step = Step(runner, self._cuts, alone, None)
        change, tolerance = step.change_in_parts(), max(_SAME_GRADIENT, 20 * noise, rounding)
        # Autocast's rounding looks like a leak, and with no verdict, a small leak like rounding.
        if is_sound and (change > _SAME_GRADIENT / 5 or self._matters is None):
            with suppress(Exception):
                exact = Step(runner, self._cuts, alone, Steady(precise=True, batch_statistics=True))
                step, change, tolerance = exact, exact.change_in_parts(), max(_EXACT, rounding)
        self._answers["parts"] = Gradient(change=change, kept=is_sound and change < tolerance)
        own = runner.batches.config.padding.gap
        gaps = [own, *(gap for gap in _GAPS if gap > own)] * (self._can_pack and runner.gap is None)
        with suppress(Exception):  # the model doesn't take packed batches
            for gap in self._stages.each("Trying packed batches", gaps[: None if is_sound else 1]):
                change = step.change_when_packed(gap)
                kept = is_sound and change < tolerance
                if kept and judge is not None:  # too narrow a gap barely moves the gradient
                    with zeros_moved(runner.model):
                        kept = not list(judge.differing_rows(runner.together(step.cuts[:4], gap)))
                if kept or gap == own:
                    self._answers["packed"] = Gradient(change=change, kept=kept, gap=gap)
                if kept:
                    break

    def ask_about_time(self) -> None:
        runner, padding = self._runner, self._runner.batches.config.padding
        runner.set_mode(training=True)
        with self._noting("how long an epoch takes"):
            timer, packed = Timer(runner, self._stages), self._answers.get("packed")
            signal = runner.batches.all_cuts.length.sum() / runner.batches.ruler.rate
            self._answers["loader_seconds"] = timer.loader_share() * float(signal)
            passes = timer.passes(None) if runner.gap is None else []
            if padding.to == "packed" or (packed and packed.kept):
                passes += timer.passes(padding.gap if padding.to == "packed" else packed.gap)  # type: ignore[union-attr]
            if len(passes) < 2:
                raise CannotTell(f"Too few batches ran. {describe_error(timer.failure)}")
            self._answers |= {"passes": passes, "ran_out_of_memory": timer.ran_out}
            if not timer.has_backward:
                self._notes.append("No weight gets a gradient, so only forward passes were timed.")

    def report(self, config: CollateConfig) -> ModelReport:
        runner, device = self._runner, self._runner.device
        where = f"CPU, {torch.get_num_threads()} threads".replace(", 1 threads", ", 1 thread")
        if device.type != "cpu":
            where = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
        report = ModelReport(
            model=type(runner.model).__name__,
            device=where,
            settings=ModelReport.settings_of(config),
            padding_matters=self._matters,
            movement=self._movement,
            notes=tuple(self._notes),
            **self._answers,
        )
        return (
            report.model_copy(update={"epochs": self._epochs(report)}) if report.passes else report
        )

    def _epochs(self, report: ModelReport) -> dict[str, float]:
        """The time of the config's own epoch, and of its clips batched in other ways."""
        batches = self._runner.batches
        plain = in_whole_rows(batches.config).updated(
            {"padding.to": "longest", "batching": {"batch_size": batches.clips_in_a_step}}
        )
        ways: dict[str, dict[str, Any]] = {
            "random": {},
            "buckets": {"batching.strategy": "buckets"},
        }
        ways |= {
            f"{n} parts": {"batching.parts": n}
            for n in (2, 4, 8)
            if 2 * n <= batches.clips_in_a_step
        }
        if report.packed and report.packed.kept:
            ways["packed"] = {"padding.to": "packed", "padding.gap": report.packed.gap}
        configs = {"this config": batches.config} | {k: plain.updated(v) for k, v in ways.items()}
        return {k: report.estimated_seconds(batches.schedule.clips, v) for k, v in configs.items()}
