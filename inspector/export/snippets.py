"""Short programs that run as pasted, beside `collate.json`. Each is a real loop over an epoch."""

import os
import textwrap

from ..collate import CollateConfig
from ..corpus import Corpus
from ..corpus.options import OF_THIS_MACHINE
from .literals import keywords, python, python_block
from .stand_in import stand_in

MAIN = 'if __name__ == "__main__":  # spawned workers import this file again\n'


def folder_snippet(corpus: Corpus, config: CollateConfig) -> str:
    """Opens the corpus as it was scanned, and loops over its batches, or without audio, its plan.

    >>> from inspector import open_corpus
    >>> "for batch in loader:" in folder_snippet(open_corpus("sample_data/speech"), CollateConfig())
    True
    """
    if not corpus.clips["has_audio"].all():
        return f"""\
from inspector import CollateConfig, open_corpus, plan_epoch

# This corpus gives lengths but no audio. To load it too, give open_corpus an audio_root.
config = CollateConfig.load("collate.json")
{corpus_source(corpus)}
for epoch in range(1):  # as many as you like
    plan = plan_epoch(corpus, config, epoch=epoch)
    for indices in plan.epoch:
        pass  # These rows of corpus.clips share a batch.
    print(f"epoch {{epoch}}: {{plan.figures.steps}} steps, {{plan.figures.padding:.1%}} padding")
"""
    return f"""\
from inspector import CollateConfig, make_dataloader, open_corpus

{MAIN}\
    config = CollateConfig.load("collate.json")
{corpus_source(corpus, "    ")}
    loader = make_dataloader(corpus, config, num_workers=2)
{loop_source(config, "    ")}"""


def dataset_snippet(config: CollateConfig) -> str:
    """Loops over the user's own Dataset, for which a tiny random one stands in.

    >>> "make_dataloader(dataset, config)" in dataset_snippet(CollateConfig())
    True
    """
    return f"""\
import torch

from inspector import CollateConfig, make_dataloader

{stand_in(config)}
config = CollateConfig.load("collate.json")
loader = make_dataloader(dataset, config)
{loop_source(config)}"""


def model_snippet(corpus: Corpus) -> str:
    """Makes a report on the user's model, for which one layer stands in."""
    return f"""\
import torch

from inspector import CollateConfig, check_model, open_corpus

config = CollateConfig.load("collate.json")
{corpus_source(corpus)}
model = torch.nn.PReLU()  # Put yours here, on its device, and call it below as your loop does.
report = check_model(model, corpus, config, forward=lambda batch: model(batch["inputs"]))
print(report)
report.save("model.json")
"""


def loop_source(config: CollateConfig, indent: str = "", *, tensorflow: bool = False) -> str:
    """A training loop over `loader`, or a tf.data `dataset`, that prints its steps and padding."""
    parts = config.batching.parts
    work, steps = 'Train on batch["inputs"] here.', "batches"
    if parts > 1:
        work = f'Divide the summed loss by batch["step_clips"], and step every {parts} batches.'
        steps = f"batches // {parts}"
    text = f"""\
for epoch in range(1):  # as many as you like
    batches = real = padded = 0
    for batch in {"dataset" if tensorflow else "loader"}:
        # {work}
        mask = batch["mask"].numpy()
        batches, real, padded = batches + 1, real + mask.sum(), padded + mask.size
    print(f"epoch {{epoch}}: {{{steps}}} steps, {{1 - real / padded:.1%}} padding")
"""
    if not tensorflow:
        text += "loader.batch_sampler.set_epoch(0)  # A loop added below starts at epoch 0 too.\n"
    return textwrap.indent(text, indent)


def corpus_source(corpus: Corpus, indent: str = "") -> str:
    """The statements that define `corpus`, with the scan's options, any edits, and a split."""
    options = corpus.options.as_keywords()
    for name in OF_THIS_MACHINE:
        options.pop(name, None)
    problems = corpus.problems
    if not (problems["id"].is_null() | (problems["kind"] == "wrong_length")).any():
        # Decoding removed no clip and changed no length, so training need not repeat it.
        options.pop("verify", None)
    if "audio_root" in options:
        options["audio_root"] = os.path.abspath(os.path.expanduser(options["audio_root"]))
    split, resplit = options.pop("split", None), corpus.resplitting
    chosen = [split] if split else list(corpus.splits) * corpus.split_chosen
    lines, steps = [], []
    if not corpus.split_chosen and corpus.splits[1:]:
        lines.append('# The corpus has several splits. Name another, or "all".')
        chosen = [corpus.splits[0]]
    if corpus.edited is not None:
        opened, steps = None, _edit_source(corpus)
        chosen = [] if corpus.split_chosen else chosen  # A subset counts as chosen.
    elif resplit:
        opened = resplit.source_split
        arguments = keywords(resplit.as_keywords())
        if resplit.keep:
            arguments.append("keep=dealt")
            steps = ["# The corpus has changed since these clips were given their splits."]
            steps += f"dealt = {python_block(resplit.keep)}".split("\n")
        steps += _call("corpus = corpus.resplit", arguments)
    else:
        opened = chosen.pop() if len(chosen) == 1 else None
    if chosen:
        steps += _call("corpus = corpus.select", [*map(python, chosen)])
    options = {"split": opened, **options} if opened else options
    path = python(os.path.abspath(corpus.path))
    lines += [*_call("corpus = open_corpus", [path, *keywords(options)]), *steps]
    return "\n".join(indent + line for line in lines)


def _edit_source(corpus: Corpus) -> list[str]:
    """An edit's results as data, since an expression or an array can't be written out as code."""
    names = dict.fromkeys([*(corpus.edited or ()), *["split"] * bool(corpus.resplitting)])
    lines = [
        "# These are the clips that you chose, with the columns that you set.",
        *f"ids = {python_block(corpus.clips['id'].to_list())}".split("\n"),
        'rows = {id_: row for row, id_ in enumerate(corpus.clips["id"])}',
        "corpus = corpus.subset([rows[id_] for id_ in ids])",
    ]
    if names:
        columns = python_block(corpus.clips.select(list(names)).to_dict(as_series=False))
        lines += f"corpus = corpus.with_columns(**{columns})".split("\n")
        lines += ['corpus = corpus.select("all")'] * (corpus.split_chosen and "split" in names)
    return lines


def _call(start: str, arguments: list[str]) -> list[str]:
    line = f"{start}({', '.join(arguments)})"
    return [line] if len(line) <= 96 else [f"{start}(", *(f"    {a}," for a in arguments), ")"]
