"""Real libraries write runs, and say at each pause what they read back themselves.

python run_writers.py FOLDER

A pause is one line of JSON on stdout, and lasts until a line comes on stdin.
"""

import csv
import json
import math
import os
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import lightning
import mlflow
import tensorboardX
import torch
import transformers
from lightning.pytorch.core.saving import load_hparams_from_yaml
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data
from torch.utils.data import DataLoader
from transformers.trainer_utils import get_last_checkpoint

Curves = dict[str, dict[int, float]]

ROOT = Path(sys.argv[1])
# The libraries print to stdout too.
PAUSES = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)


def pause(run: str, curves: Curves, **facts: Any) -> None:
    """The facts are named as in `swarmscope runs`."""
    print(json.dumps({"run": run, "curves": curves, **facts}), file=PAUSES, flush=True)
    input()


def from_rows(rows: Iterable[dict[str, Any]]) -> Curves:
    curves: Curves = defaultdict(dict)
    for row in rows:
        for name, value in row.items():
            if name != "step" and value != "":
                curves[name][int(row["step"])] = float(value)
    return curves


def from_events(folder: Path) -> Curves:
    events = EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload()
    tags = events.Tags()["scalars"]
    return {tag: {one.step: one.value for one in events.Scalars(tag)} for tag in tags}


class Lit(lightning.LightningModule):
    def __init__(self, lr: float, optimizer: dict[str, Any]) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(4, 1)

    def training_step(self, x: torch.Tensor) -> torch.Tensor:
        loss = self.layer(x).square().mean()
        self.log("loss", loss, on_epoch=True)
        return loss

    def validation_step(self, x: torch.Tensor) -> None:
        # By batch, these get a step counter of their own.
        self.log("val_loss", self.layer(x).square().mean(), on_step=True, on_epoch=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=self.hparams.lr)

    def on_train_batch_start(self, _: torch.Tensor, index: int) -> None:
        # Before the first validation, whose metrics make CSVLogger rewrite its file, and after it.
        if index == 3 and self.current_epoch < 2:
            self.read_back()

    def read_back(self) -> None:
        folder = Path(self.logger.log_dir)
        for logger in self.loggers:
            logger.save()
            if isinstance(logger, TensorBoardLogger):
                logger.experiment.flush()
        if isinstance(self.logger, CSVLogger):
            with (folder / "metrics.csv").open() as file:
                curves = from_rows(csv.DictReader(file))
        else:
            curves = from_events(folder)
        params = load_hparams_from_yaml(folder / "hparams.yaml")
        params |= {f"optimizer/{key}": value for key, value in params.pop("optimizer").items()}
        pause(str(folder.relative_to(ROOT)), curves, params=params)


def with_lightning(name: str, *kinds: type) -> None:
    model, points = Lit(1e-05, {"name": "sgd", "nesterov": False}), torch.randn(20, 4)
    lightning.Trainer(
        accelerator="cpu",
        max_epochs=3,
        log_every_n_steps=1,
        logger=[kind(ROOT, name, version=0) for kind in kinds],
        enable_progress_bar=False,
        enable_model_summary=False,
    ).fit(model, DataLoader(points, 4), DataLoader(points[:8], 4))
    model.read_back()


class Scored(torch.nn.Linear):
    def forward(self, x: torch.Tensor, labels: torch.Tensor) -> dict[str, torch.Tensor]:
        return {"loss": (super().forward(x) - labels).square().mean()}


def read_state(name: str, folder: str | Path) -> None:
    state = transformers.TrainerState.load_from_json(f"{folder}/trainer_state.json")
    pause(
        name,
        from_rows(state.log_history),
        some_params={"train_batch_size": state.train_batch_size},
        planned_rounds=state.max_steps,
        state="completed" if state.global_step == state.max_steps else "running",
    )


class AtCheckpoints(transformers.TrainerCallback):
    def on_save(self, args: transformers.TrainingArguments, *_: Any, **__: Any) -> None:
        read_state(Path(args.output_dir).name, get_last_checkpoint(args.output_dir))


def with_trainer(name: str, report_to: list[str]) -> None:
    settings = transformers.TrainingArguments(
        str(ROOT / name),
        use_cpu=True,
        max_steps=12,
        per_device_train_batch_size=2,
        logging_steps=2,
        eval_strategy="steps",
        eval_steps=4,
        save_steps=4,
        save_total_limit=2,
        report_to=report_to,
        disable_tqdm=True,
    )
    rows = [{"x": x, "labels": x[:1]} for x in torch.randn(8, 4)]
    trainer = transformers.Trainer(
        Scored(4, 1), settings, train_dataset=rows, eval_dataset=rows, callbacks=[AtCheckpoints()]
    )
    trainer.train()
    trainer.save_state()
    read_state(name, ROOT / name)


def with_mlflow(name: str, store: str) -> None:
    client = mlflow.MlflowClient(store)
    experiment = client.create_experiment("sweep", artifact_location=str(ROOT / "artifacts"))

    def read_back(run_id: str) -> None:
        run = client.get_run(run_id)
        curves = {
            key: {one.step: one.value for one in client.get_metric_history(run_id, key)}
            for key in run.data.metrics
        }
        params = {**run.data.params, "lr": float(run.data.params["lr"])}
        state = {"FINISHED": "completed", "KILLED": "stopped"}.get(run.info.status, run.info.status)
        pause(run.info.run_name, curves, params=params, state=state.lower())

    for end, last in [("FINISHED", 0.125), ("FAILED", math.nan), ("KILLED", -1e-300)]:
        run_id = client.create_run(experiment, run_name=f"{name} {end.lower()}").info.run_id
        client.log_param(run_id, "lr", 3e-4)
        client.log_param(run_id, "model/kind", "two layers")
        for step in range(6):
            client.log_metric(run_id, "loss", last if step == 5 else 1 / (step + 3), step=step)
            client.log_metric(run_id, "val/top 1", step / 7, step=10 * step)
            if step == 2 and end == "FINISHED":
                read_back(run_id)
        client.set_terminated(run_id, end)
        read_back(run_id)


def with_tensorboardx(name: str) -> None:
    folder = ROOT / name
    for steps in [range(20), range(20, 40)]:
        with tensorboardX.SummaryWriter(str(folder), filename_suffix=f".{steps.start}") as writer:
            for step in steps:
                writer.add_scalar("Loss/train", 1 / (step + 3), step)
        pause(name, from_events(folder))
    with tensorboardX.SummaryWriter(str(ROOT / "tuning")) as writer:
        writer.add_hparams({"lr": 0.25, "kind": "adam"}, {"accuracy": 0.9}, "trial", global_step=7)
    events = EventAccumulator(str(ROOT / "tuning/trial")).Reload()
    session = events.PluginTagToContent("hparams")["_hparams_/session_start_info"]
    values = parse_session_start_info_plugin_data(session).hparams
    params = {key: getattr(value, value.WhichOneof("kind")) for key, value in values.items()}
    pause("tuning/trial", from_events(ROOT / "tuning/trial"), params=params)


torch.manual_seed(0)
with_lightning("lightning_csv", CSVLogger)
with_lightning("lightning_events", TensorBoardLogger)
with_lightning("lightning_both", CSVLogger, TensorBoardLogger)
with_trainer("trainer", [])
with_trainer("trainer_events", ["tensorboard"])
with_mlflow("files", (ROOT / "mlruns").as_uri())
with_mlflow("database", f"sqlite:///{ROOT}/mlflow.db")
with_tensorboardx("tensorboardx")
