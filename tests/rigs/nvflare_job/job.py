"""Runs federated averaging in NVFlare's simulator: job.py WORKSPACE [CLIENT ARGUMENTS]."""

import argparse
from pathlib import Path

from nvflare.app_common.np.recipes.fedavg import NumpyFedAvgRecipe
from nvflare.recipe import SimEnv, add_experiment_tracking

parser = argparse.ArgumentParser()
parser.add_argument("workspace")
parser.add_argument("--rounds", type=int, default=5)
parser.add_argument("--threads", type=int, default=3)
parser.add_argument("--client", default="", help="Arguments for client.py")
options = parser.parse_args()

recipe = NumpyFedAvgRecipe(
    name="toy",
    min_clients=3,
    num_rounds=options.rounds,
    model=[0.0] * 4,
    train_script=str(Path(__file__).with_name("client.py")),
    train_args=options.client,
)
add_experiment_tracking(recipe, tracking_type="tensorboard")
recipe.execute(SimEnv(num_clients=3, num_threads=options.threads, workspace_root=options.workspace))
