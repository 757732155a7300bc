"""A job's arguments, variables and Python version, so that two of its runs can be compared."""

from __future__ import annotations

import os
import sys

from .stacks import clip

# Variables with these prefixes change a job's speed.
PREFIXES = ("CUBLAS_", "CUDA_", "CUDNN_", "GLOO_", "MKL_", "NCCL_", "OMP_", "PYTORCH_", "TORCH_")
MAX_VARIABLES, MAX_VALUE_BYTES, MAX_ARGUMENT_BYTES = 24, 80, 1000


def describe(arguments: list[str]) -> dict[str, str]:
    """Each value is redacted with its name, which may be what marks it as a secret."""
    names = sorted(name for name in os.environ if name.startswith(PREFIXES))[:MAX_VARIABLES]
    variables = (clip(f"{name}={os.environ[name]}", MAX_VALUE_BYTES) for name in names)
    return {
        "arguments": clip(" ".join(arguments), MAX_ARGUMENT_BYTES),
        "python": ".".join(map(str, sys.version_info[:3])),
        **{name: value for name, _, value in (one.partition("=") for one in variables)},
    }
