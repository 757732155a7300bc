"""Fits a linear model with three learning rates and three seeds, and writes a folder for each run.

Run it with `python3 examples/sweep.py DIR`. It needs only the standard library.
"""

import argparse
import csv
import json
import random
from pathlib import Path

LEARNING_RATES = (0.002, 0.01, 0.1)
SEEDS = (0, 1, 2)
EPOCHS = 10
TRUE_WEIGHTS = (1.0, -2.0, 0.5, 3.0)

Example = tuple[list[float], float]


def predict(weights: list[float], inputs: list[float]) -> float:
    return sum(weight * value for weight, value in zip(weights, inputs, strict=True))


def make_examples(rng: random.Random, count: int) -> list[Example]:
    rows = [[rng.gauss(0, 1) for _ in TRUE_WEIGHTS] for _ in range(count)]
    return [(row, predict(list(TRUE_WEIGHTS), row) + rng.gauss(0, 0.5)) for row in rows]


def loss(weights: list[float], examples: list[Example]) -> float:
    errors = [predict(weights, inputs) - target for inputs, target in examples]
    return sum(error * error for error in errors) / len(errors)


def train(folder: Path, lr: float, seed: int, validation: list[Example]) -> None:
    rng = random.Random(seed)
    training = make_examples(rng, 100)
    weights = [0.0] * len(TRUE_WEIGHTS)

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "params.json").write_text(json.dumps({"lr": lr, "seed": seed}))
    with (folder / "metrics.csv").open("w", newline="") as file:
        log = csv.writer(file)
        log.writerow(["epoch", "train_loss", "val_loss"])
        for epoch in range(1, EPOCHS + 1):
            rng.shuffle(training)
            for inputs, target in training:
                error = predict(weights, inputs) - target
                weights = [w - lr * error * x for w, x in zip(weights, inputs, strict=True)]
            log.writerow(
                [epoch, f"{loss(weights, training):.4f}", f"{loss(weights, validation):.4f}"]
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, help="the folder to write the runs to")
    sweep = parser.parse_args().dir
    validation = make_examples(random.Random(100), 200)
    for lr in LEARNING_RATES:
        for seed in SEEDS:
            train(sweep / f"lr{lr}_seed{seed}", lr, seed, validation)


if __name__ == "__main__":
    main()
