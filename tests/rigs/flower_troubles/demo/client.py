"""A client for each of Flower's APIs. The partition `culprit` has the run's trouble."""

import json
import time

import numpy as np
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.client import NumPyClient
from flwr.client.mod import secaggplus_mod
from flwr.clientapp import ClientApp

from demo.swarmscope_flower import timed

EXAMPLES = 100


def work(weights, number, context):
    config, partition = context.run_config, int(context.node_config["partition-id"])
    trouble = config["trouble"] if partition == config["culprit"] else ""
    is_slow = trouble in ("more_data", "compute") or (trouble == "timeout" and number in (2, 3))
    seconds = config["seconds"] * (config["factor"] if is_slow else 1)
    with open(config["truth"], "a", encoding="utf-8") as truth:
        row = {"partition": partition, "node": str(context.node_id), "round": number}
        truth.write(json.dumps({**row, "seconds": seconds}) + "\n")
    if trouble == "error" and number > 1:
        raise RuntimeError("planted failure")
    # The test kills this client's SuperNode meanwhile.
    time.sleep(30 if trouble == "killed" and number == 2 else seconds)
    # Flower sends equal arrays only once, so each reply must differ.
    step = np.random.default_rng([partition, number]).normal(size=weights.shape) / 100
    examples = int(EXAMPLES * (config["factor"] if trouble == "more_data" else 1))
    return weights + step, examples, {"loss": (partition + 1) / number}


class Legacy(NumPyClient):
    def __init__(self, context):
        self.own_context = context

    def fit(self, parameters, config):
        weights, examples, metrics = work(parameters[0], config["round"], self.own_context)
        return [weights], examples, metrics

    def evaluate(self, parameters, config):
        return float(np.mean(parameters[0] ** 2)), EXAMPLES, {}


def client_fn(context):
    return Legacy(context).to_client()


def only_if(key, value, mod):
    def chosen(message, context, call_next):
        if context.run_config[key] == value:
            return mod(message, context, call_next)
        return call_next(message, context)

    return chosen


legacy = ClientApp(client_fn=client_fn)
app = ClientApp(mods=[only_if("watch", "timed", timed), only_if("api", "secagg", secaggplus_mod)])


@app.train()
def train(message, context):
    if context.run_config["api"] != "message":
        return legacy(message, context)
    weights = message.content["arrays"].to_numpy_ndarrays()[0]
    weights, examples, metrics = work(weights, message.content["config"]["server-round"], context)
    metrics = MetricRecord({**metrics, "num-examples": examples})
    content = RecordDict({"arrays": ArrayRecord([weights]), "metrics": metrics})
    return Message(content, reply_to=message)


@app.evaluate()
def evaluate(message, context):
    if context.run_config["api"] != "message":
        return legacy(message, context)
    loss = float(np.mean(message.content["arrays"].to_numpy_ndarrays()[0] ** 2))
    metrics = MetricRecord({"loss": loss, "num-examples": EXAMPLES})
    return Message(RecordDict({"metrics": metrics}), reply_to=message)
