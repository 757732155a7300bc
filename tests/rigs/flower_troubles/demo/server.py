"""Stock strategies for each of Flower's APIs."""

import time

import numpy as np
from flwr.app import ArrayRecord
from flwr.common import ndarrays_to_parameters
from flwr.server import LegacyContext, ServerAppComponents, ServerConfig, strategy
from flwr.server.workflow import DefaultWorkflow, SecAggPlusWorkflow
from flwr.serverapp import ServerApp
from flwr.serverapp.strategy import FedProx

from demo.swarmscope_flower import observe

app = ServerApp()


def weights(config):
    return np.random.default_rng(0).normal(size=config["kilobytes"] * 125) / 100


def server_fn(context):
    config = context.run_config
    chosen = strategy.FedAvg(
        min_available_clients=config["clients"],
        min_fit_clients=config["clients"],
        initial_parameters=ndarrays_to_parameters([weights(config)]),
        on_fit_config_fn=lambda number: {"round": number},
    )
    return ServerAppComponents(strategy=chosen, config=ServerConfig(num_rounds=config["rounds"]))


@app.main()
def main(grid, context):
    config = context.run_config
    if config["api"] == "legacy":
        return observe(ServerApp(server_fn=server_fn))(grid, context)
    if config["watch"] != "nothing":
        observe(grid)
    if config["api"] == "secagg":
        parts = server_fn(context)
        workflow = DefaultWorkflow(SecAggPlusWorkflow(num_shares=3, reconstruction_threshold=2))
        return workflow(grid, LegacyContext(context, config=parts.config, strategy=parts.strategy))
    while len(list(grid.get_node_ids())) < config["clients"]:
        time.sleep(0.1)
    FedProx(proximal_mu=0.25).start(
        grid, ArrayRecord([weights(config)]), config["rounds"], timeout=config["timeout"]
    )
