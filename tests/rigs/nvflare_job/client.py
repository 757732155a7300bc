"""One site of the NVFlare job. It moves the model halfway to a target of its own."""

import argparse
import time

import numpy as np
import nvflare.client as flare
from nvflare.client.tracking import SummaryWriter

parser = argparse.ArgumentParser()
parser.add_argument("--slow", default="", help="The site that takes longer")
parser.add_argument("--seconds", type=float, default=1.0, help="Every site's work in a round")
parser.add_argument("--factor", type=int, default=5, help="How many times longer it takes")
parser.add_argument("--more-data", action="store_true", help="It takes as many more steps")
options = parser.parse_args()

flare.init()
site, writer = flare.get_site_name(), SummaryWriter()
number = int(site.rsplit("-", 1)[1])
factor = options.factor if site == options.slow else 1
while flare.is_running():
    received = flare.receive()
    ((key, weights),) = received.params.items()
    time.sleep(options.seconds * factor)
    weights = weights + 0.5 * (number - weights)
    loss = float(np.mean((weights - number) ** 2))
    writer.add_scalar("train_loss", 2 * loss, global_step=received.current_round)
    flare.send(
        flare.FLModel(
            params={key: weights},
            metrics={"loss": loss, "accuracy": 1 / (1 + loss)},
            meta={"NUM_STEPS_CURRENT_ROUND": (10 + number) * (factor if options.more_data else 1)},
        )
    )
