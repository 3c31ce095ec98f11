"""Hugging Face's `Trainer` and `Seq2SeqTrainer`, with padwise's batches.

The stock Trainer measures one epoch and takes every other to be as long. Under a budget they
differ, so it would cut the longer ones short and resume at the wrong batch. No public hook can
change an epoch's length or a checkpoint's position, so this module overrides private methods, and
refuses the versions of transformers that it has not been tested with.
"""

import copy
import itertools
import math
import re
from collections.abc import Generator, Iterator, Mapping
from typing import Any, Literal, get_args

import torch
import transformers

from ..collate import CollateConfig, CollateError, make_dataloader
from ..collate.clips.sources import is_stream
from ..collate.config import check_config
from ..collate.labels import label_kind
from ..collate.processor.batch import ModelBatch
from ..collate.processor.targets import IGNORED_LABEL

Reduction = Literal["tokens", "clips", "sum"]
_OLDEST, _NEWEST = (5, 26), (5, 27)


class Trainer(transformers.Trainer):
    """A `transformers.Trainer` whose datasets are corpora, or map-style Datasets of clips.

    The config decides the batches, so `per_device_train_batch_size` and `data_collator` are not
    used. `processing_class` is given to `make_dataloader` as its `processor`. A step's gradient
    is that of one batch with all its clips, however they are divided among parts and processes.
    Every process evaluates the whole set, and `predict` keeps the order of the clips. The order of
    training follows `data_seed` if that is set, and otherwise the config's `batching.seed`.

    Args:
        config: The collate config. Its `batching.parts` sets `gradient_accumulation_steps`.
        train_options, eval_options: More for `make_dataloader`, such as `transform`.
        reduction: Whether the model's loss is a mean over `tokens` or `clips`, or a `sum`. By
            default the labels' shape and the model's `ctc_loss_reduction` tell.

    Raises:
        CollateError: A dataset is a stream, the accumulation steps would split a batch's parts, a
            model that generates text has no tokenizer, or transformers has an untested version.

    >>> import tempfile
    >>> from inspector import open_corpus
    >>> corpus = open_corpus("sample_data/speech", split="train").subset(range(20))
    >>> config = CollateConfig().updated({"batching.batch_size": 10, "batching.parts": 2})
    >>> with tempfile.TemporaryDirectory() as out:
    ...     args = transformers.TrainingArguments(out)
    ...     trainer = Trainer(torch.nn.Linear(1, 1), args, train_dataset=corpus, config=config)
    >>> len(trainer.get_train_dataloader()), trainer.args.gradient_accumulation_steps
    (4, 2)
    """

    def __init__(
        self,
        model: Any = None,
        args: Any = None,
        *,
        config: CollateConfig,
        train_options: Mapping[str, Any] | None = None,
        eval_options: Mapping[str, Any] | None = None,
        reduction: Reduction | None = None,
        **options: Any,
    ) -> None:
        check_config(config)
        _check_options(options, reduction)
        args = copy.copy(args) if args else transformers.TrainingArguments("tmp_trainer")
        args.gradient_accumulation_steps = _accumulation(args, config)
        super().__init__(model, args, **options)
        if args.data_seed is not None:
            config = config.updated({"batching.seed": args.data_seed})
        self.collate_config = config
        self._options = {True: dict(train_options or {}), False: dict(eval_options or {})}
        self._reduction = reduction
        self._weighs_loss = self.compute_loss_func is None and not self.loss_is_scaled_for_ga
        if self._weighs_loss:
            # Whisper and wav2vec 2.0 accept the Trainer's count of tokens, and then ignore it.
            self.model_accepts_loss_kwargs = False
        self._weights: Iterator[float] = iter(())
        self._epoch_batches: list[int] = []
        self._eval_losses: list[tuple[float, int]] = []

    def train(self, *args: Any, **options: Any) -> Any:
        # An earlier `evaluate` marks the model as prepared, so Accelerate would not wrap it for
        # DDP, and each process would train a model of its own without a word.
        sharded = self.is_fsdp_enabled or self.is_deepspeed_enabled
        if self.args.world_size > 1 and self.model_wrapped is self.model and not sharded:
            vars(self.model).pop("_is_accelerate_prepared", None)
        return super().train(*args, **options)

    def get_train_dataloader(self) -> Any:
        place = {"rank": self.args.process_index, "world_size": self.args.world_size}
        return self._loader(self.train_dataset, self.collate_config, train=True, **place)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        data: Any = self.eval_dataset
        if eval_dataset is not None:
            data = data[eval_dataset] if isinstance(eval_dataset, str) else eval_dataset
        return self._evaluation_loader(data, {})

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        return self._evaluation_loader(test_dataset, {"batching.strategy": "random"})

    def set_initial_training_values(self, args: Any, dataloader: Any) -> Any:
        """Count the steps of every epoch that will run."""
        _, _, examples, _, batch_size, _, _ = super().set_initial_training_values(args, dataloader)
        sampler, steps = dataloader.batch_sampler, 0
        self._epoch_batches = []
        for epoch in itertools.count():
            if steps >= args.max_steps > 0 or (
                args.max_steps <= 0 and epoch >= args.num_train_epochs
            ):
                break
            self._epoch_batches.append(sampler.count(epoch))
            share = 1 if args.max_steps > 0 else min(1, args.num_train_epochs - epoch)
            steps += math.ceil(share * self._steps_in(epoch))
        total = args.max_steps if args.max_steps > 0 else steps
        epochs, first = len(self._epoch_batches), self._epoch_batches[0]
        rows = examples * total // self._steps_in(0)
        return epochs, self._steps_in(0), examples, rows, batch_size, first, total

    def _init_training_state(self, *args: Any, **options: Any) -> tuple[int, int]:
        """The epoch, and the batch in it, at which a checkpoint stopped."""
        super()._init_training_state(*args, **options)
        epoch, steps = 0, self.state.global_step
        while epoch < len(self._epoch_batches) and steps >= self._steps_in(epoch):
            epoch, steps = epoch + 1, steps - self._steps_in(epoch)
        skipped = 0 if self.args.ignore_data_skip else steps
        return epoch, skipped * self.args.gradient_accumulation_steps

    def _run_epoch(self, *, epoch: int, train_dataloader: Any, **options: Any) -> None:  # type: ignore[override]
        resumed = epoch == options["epochs_trained"]
        done = options["steps_trained_in_current_epoch"] if resumed else 0
        options["steps_in_epoch"] = self._epoch_batches[epoch]
        options["num_update_steps_per_epoch"] = self._steps_in(epoch)
        batches = _epoch_of(train_dataloader, epoch, done)
        try:
            super()._run_epoch(epoch=epoch, train_dataloader=batches, **options)  # type: ignore[no-untyped-call]
        finally:
            batches.close()

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        """The sampler has skipped the batches already, without reading them."""
        return dataloader

    def get_batch_samples(self, epoch_iterator: Any, num_batches: int, device: Any) -> Any:
        """Fetch a step's batches, and work out each one's share of the step's loss."""
        batches, count = super().get_batch_samples(epoch_iterator, num_batches, device)
        if self._weighs_loss and batches:
            counts = [self._count(batch) for batch in batches]
            total = self.accelerator.reduce(torch.tensor(sum(counts), device=device), "sum").item()
            summed = self._reduction_of(batches[0]) == "sum"
            # The processes' gradients are averaged, which the world size undoes.
            self._weights = (self.args.world_size * (1 if summed else n / total) for n in counts)
        return batches, count

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Any:
        if (weight := next(self._weights, None)) is not None:
            # The Trainer divides by this, so a subclass's own `compute_loss` is weighted too.
            self.current_gradient_accumulation_steps = 1 / weight  # type: ignore[assignment]
        return super().training_step(model, inputs, num_items_in_batch)

    def _prepare_inputs(self, inputs: Any) -> Any:
        """The stock method makes the batch anew, without the attributes such as `ids`."""
        prepared = super()._prepare_inputs(inputs)
        return inputs | prepared if isinstance(inputs, ModelBatch) else prepared

    def evaluation_loop(self, dataloader: Any, *args: Any, **options: Any) -> Any:
        """Each process sees every clip, so nothing is gathered. Batches count by their size."""
        self.gather_function = lambda values: values
        self._eval_losses, own = [], self.compute_metrics
        if own is not None and self.args.batch_eval_metrics:
            # The Trainer asks Accelerate whether a batch is the last, which only its loaders tell.
            metrics: Any = own
            self.compute_metrics = lambda step, **_: metrics(
                step, compute_result=dataloader.is_done
            )
        try:
            output = super().evaluation_loop(dataloader, *args, **options)
        finally:
            self.compute_metrics = own
        key = f"{options.get('metric_key_prefix', 'eval')}_loss"
        if self._weighs_loss and self._eval_losses and output.metrics:
            losses, counts = zip(*self._eval_losses, strict=True)
            output.metrics[key] = sum(losses) / sum(counts)
        return output

    def prediction_step(self, model: Any, inputs: Any, *args: Any, **options: Any) -> Any:
        count, summed = self._count(inputs), self._reduction_of(inputs) == "sum"
        output = super().prediction_step(model, inputs, *args, **options)
        if output[0] is not None:
            self._eval_losses.append((output[0].item() * (1 if summed else count), count))
        return output

    def _steps_in(self, epoch: int) -> int:
        return math.ceil(self._epoch_batches[epoch] / self.args.gradient_accumulation_steps)

    def _reduction_of(self, batch: Mapping[str, Any]) -> Reduction:
        if self._reduction:
            return self._reduction
        labels = batch.get("labels")
        if labels is None or labels.ndim < 2 or labels.is_floating_point():
            return "clips"
        ctc = getattr(getattr(self.model, "config", None), "ctc_loss_reduction", None)
        return "tokens" if ctc is None else "sum" if ctc == "sum" else "clips"

    def _count(self, batch: Mapping[str, Any]) -> int:
        """What a batch's mean loss is over."""
        labels = batch.get("labels")
        if labels is not None and (self._reduction_of(batch) == "tokens" or labels.ndim == 1):
            return max(1, int(labels.ne(IGNORED_LABEL).sum()))
        return len(next(value for value in (labels, *batch.values()) if torch.is_tensor(value)))

    def _evaluation_loader(self, data: Any, changes: dict[str, Any]) -> Any:
        """Parts and full batches serve only training, so here each part is a batch of its own."""
        batching = self.collate_config.batching
        size = batching.batch_size and math.ceil(batching.batch_size / batching.parts)
        changes = {"batching.parts": 1, "batching.batch_size": size, **changes}
        config = self.collate_config.updated(changes | {"batching.drop_last": False})
        return _Batches(self._loader(data, config, train=False, rank=0, world_size=1))

    def _loader(self, data: Any, config: CollateConfig, *, train: bool, **place: Any) -> Any:
        if data is None or is_stream(data):
            raise CollateError(
                f"{'train' if train else 'eval'}_dataset must be a corpus or a map-style Dataset, "
                "whose epochs can be counted. For a stream, use make_dataloader in your own loop."
            )
        args = self.args
        options: dict[str, Any] = {
            "processor": self.processing_class,
            "num_workers": args.dataloader_num_workers,
            "pin_memory": args.dataloader_pin_memory and args.device.type == "cuda",
            "persistent_workers": args.dataloader_persistent_workers and train,
            "prefetch_factor": args.dataloader_prefetch_factor,
        }
        options |= self._options[train] | place
        if options["processor"] is not None or not options.get("batch_transform"):
            _check_tokens(self.model, options["processor"], config)
        return make_dataloader(data, config, train=train, **options)


class Seq2SeqTrainer(Trainer, transformers.Seq2SeqTrainer):
    """The same for models that generate, such as Whisper, with `Seq2SeqTrainingArguments`."""


class _Batches:
    """A loader without its dataset, whose length the Trainer would take for the rows it gives."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader
        self.is_done = False
        """Whether the batch that was last given is the last of all."""

    def __iter__(self) -> Iterator[Any]:
        for batch, following in itertools.pairwise(itertools.chain(self._loader, [None])):
            self.is_done = following is None
            yield batch


def _epoch_of(loader: Any, epoch: int, done: int) -> Generator[Any, None, None]:
    loader.batch_sampler.resume(epoch, done)
    yield from loader


def _check_options(options: Mapping[str, Any], reduction: str | None) -> None:
    version = transformers.__version__
    if not _OLDEST <= tuple(map(int, re.findall(r"\d+", version)[:2])) <= _NEWEST:
        tested = "transformers>={}.{},<={}.{}.99".format(*_OLDEST, *_NEWEST)
        raise CollateError(
            f"padwise's Trainer overrides private methods, and is not tested with transformers "
            f'{version}. Run pip install "{tested}", or use make_dataloader in your own loop.'
        )
    if options.get("data_collator") is not None:
        raise CollateError(
            "padwise's Trainer builds the batches, so it takes no data_collator. To change them, "
            'pass train_options={"batch_transform": function}.'
        )
    if reduction not in (None, *get_args(Reduction)):
        raise CollateError(f'reduction is {reduction!r}. Give "tokens", "clips" or "sum".')


def _check_tokens(model: Any, processor: Any, config: CollateConfig) -> None:
    """Refuse the config's own token ids for a decoder that has another vocabulary."""
    settings, labels = getattr(model, "config", None), config.labels
    if hasattr(processor, "tokenizer") or not getattr(settings, "is_encoder_decoder", False):
        return
    size = getattr(getattr(settings, "decoder", settings), "vocab_size", None)
    if label_kind(labels.kind).is_tokens and size != len(labels.vocabulary):
        raise CollateError(
            f"processing_class has no tokenizer, so {type(model).__name__} would be trained on the "
            f"ids of the config's {len(labels.vocabulary):,} {labels.kind}, which are not its own "
            "tokens. Pass the whole processor: processing_class=processor. If your batch_transform "
            'makes the labels, set labels.kind to "none".'
        )


def _accumulation(args: Any, config: CollateConfig) -> int:
    steps, parts = args.gradient_accumulation_steps, config.batching.parts
    if steps > 1 and steps % parts:
        raise CollateError(
            f"gradient_accumulation_steps is {steps}, which would split the {parts} parts of a "
            f"batch between steps. Leave it at 1, or give a multiple of batching.parts."
        )
    return max(steps, parts)
