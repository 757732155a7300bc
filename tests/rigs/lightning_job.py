"""Lightning on two ranks, started by its own launcher, with rank 1's forward pass slow.

python lightning_job.py FOLDER SECONDS
"""

import hashlib
import sys
import time

import lightning
import torch
from torch.utils.data import DataLoader

STEPS, BATCH = 30, 4


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer, self.losses = torch.nn.Linear(8, 1), hashlib.sha256()

    def training_step(self, x):
        time.sleep(float(sys.argv[2]) * self.global_rank)
        loss = self.layer(x).square().mean()
        self.log("loss", loss, sync_dist=True)
        self.losses.update(loss.item().hex().encode())
        return loss

    def validation_step(self, x):
        self.log("validation", self.layer(x).square().mean(), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


torch.manual_seed(0)
model, points = Model(), torch.randn(STEPS * BATCH, 8)
trainer = lightning.Trainer(
    accelerator="cpu",
    devices=2,
    strategy="ddp",
    max_epochs=2,
    default_root_dir=sys.argv[1],
    enable_progress_bar=False,
    enable_model_summary=False,
    logger=False,
)
trainer.fit(model, DataLoader(points, BATCH), DataLoader(points[:16], BATCH))
if trainer.is_global_zero:
    print("losses", model.losses.hexdigest())
