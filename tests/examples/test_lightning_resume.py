"""Lightning's own resume, with the documented recipe. Run as a script, this is one of two ranks."""

import logging
import sys
from pathlib import Path

import pytest
import torch
from support.making import config, noise
from support.peers import require
from support.ranks import run_two_ranks

from inspector import CollateError, make_dataloader

lightning = require("lightning")
ITEMS = [{"audio": noise(80 + n * 37 % 200), "sample_rate": 1000, "id": f"c{n}"} for n in range(14)]
EACH_STEP, EACH_EPOCH = {"every_n_train_steps": 1}, {}


class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        return iter(ITEMS)


def uneven(world_size):
    """A config whose second epoch is longer than both of its neighbours."""
    for seed in range(999):
        settings = config(batching={"batch_seconds": 0.6 + seed % 4 / 10, "seed": seed})
        sampler = make_dataloader(ITEMS, settings, rank=0, world_size=world_size).batch_sampler
        if sampler.count(0) < sampler.count(1) > sampler.count(2):
            return settings
    raise AssertionError("no seed gives such epochs")


class Model(lightning.LightningModule):
    def __init__(self, data, settings, workers=0, fails_at=None):
        super().__init__()
        self.layer, self.seen = torch.nn.Linear(1, 1), []
        self.data, self.settings, self.workers, self.fails_at = data, settings, workers, fails_at

    def train_dataloader(self):
        loader = make_dataloader(self.data, self.settings, num_workers=self.workers)
        loader.batch_sampler.set_epoch(self.current_epoch)
        return loader

    def val_dataloader(self):
        return make_dataloader(ITEMS[:2], self.settings, train=False)

    def training_step(self, batch, number):
        if len(self.seen) == self.fails_at:
            raise ZeroDivisionError
        self.seen.append((self.current_epoch, number, *batch["ids"]))
        return self.layer(torch.ones(1)).sum()

    def validation_step(self, batch):
        pass

    def on_save_checkpoint(self, checkpoint):
        checkpoint["steps"] = len(self.seen)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.0)


def fit(model, saver=None, checkpoint=None, **options):
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    lightning.Trainer(
        use_distributed_sampler=False,
        reload_dataloaders_every_n_epochs=1,
        accelerator="cpu",
        logger=False,
        enable_progress_bar=False,
        enable_checkpointing=saver is not None,
        callbacks=saver,
        max_epochs=3,
        **options,
    ).fit(model, ckpt_path=checkpoint)
    return model.seen


def assert_every_checkpoint_resumes(folder, saving, *made, **options):
    saver = lightning.pytorch.callbacks.ModelCheckpoint(folder, save_top_k=-1, **saving)
    whole = fit(Model(*made), saver, **options)
    checkpoints = sorted(folder.glob("*.ckpt"))
    assert len(checkpoints) >= 3
    for path in checkpoints:
        assert fit(Model(*made), None, path, **options) == whole[torch.load(path)["steps"] :], path


@pytest.mark.parametrize(
    ("data", "workers", "saving", "options"),
    [
        (ITEMS, 0, EACH_STEP, {"limit_val_batches": 0}),
        (ITEMS, 0, EACH_STEP, {"accumulate_grad_batches": 2}),
        (ITEMS, 1, EACH_EPOCH, {}),
        (ITEMS, 1, EACH_EPOCH, {"val_check_interval": 3}),
        (ITEMS, 0, EACH_EPOCH, {"max_steps": 99}),
        (ITEMS, 0, EACH_EPOCH, {"max_steps": 99, "limit_val_batches": 0}),
        (Stream(), 0, EACH_STEP, {}),
    ],
)
def test_every_checkpoint_resumes_at_its_batch(tmp_path, data, workers, saving, options):
    assert_every_checkpoint_resumes(tmp_path, saving, data, uneven(1), workers, **options)


@pytest.mark.parametrize("step", range(1, 9))
def test_a_step_that_failed_is_run_again(tmp_path, step):
    settings, saver = uneven(1), lightning.pytorch.callbacks.OnExceptionCheckpoint(tmp_path)
    with pytest.raises(ZeroDivisionError):
        fit(Model(ITEMS, settings, fails_at=step), saver)
    resumed = fit(Model(ITEMS, settings), None, saver.ckpt_path)
    assert resumed == fit(Model(ITEMS, settings))[step:]


@pytest.mark.parametrize("data", [ITEMS, Stream()])
@pytest.mark.parametrize("options", [{}, {"max_steps": 99, "limit_val_batches": 0}])
@pytest.mark.parametrize("step", [2, 4])
def test_an_epoch_that_was_stopped_is_carried_on(tmp_path, data, options, step):
    settings, saver = uneven(1), lightning.pytorch.callbacks.ModelCheckpoint(tmp_path)
    fit(stopped := Model(data, settings), saver, **options | {"max_steps": step})
    stopped.trainer.save_checkpoint(tmp_path / "after fit.ckpt")
    whole = fit(Model(data, settings), **options)
    for path in tmp_path.glob("*.ckpt"):
        assert (
            fit(Model(data, settings), None, path, **options) == whole[torch.load(path)["steps"] :]
        ), path


@pytest.mark.parametrize("version", ["2.4.0", "2.7.0"])
def test_an_untested_lightning_trains_and_is_refused_a_resume(tmp_path, monkeypatch, version):
    monkeypatch.setattr(lightning, "__version__", version)
    saver = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path, **EACH_STEP)
    fit(Model(ITEMS, uneven(1)), saver, max_steps=2)
    with pytest.raises(CollateError, match=f"Lightning {version}.*pip install"):
        fit(Model(ITEMS, uneven(1)), None, saver.best_model_path)


def test_two_processes(tmp_path):
    run_two_ranks(__file__, tmp_path)


if __name__ == "__main__":
    place = {"strategy": "ddp", "devices": 2}
    assert_every_checkpoint_resumes(Path(sys.argv[1]), EACH_STEP, ITEMS, uneven(2), **place)
