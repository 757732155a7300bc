"""Starts the rank probe in a new interpreter, then imports the user's own sitecustomize."""

import os
import sys


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    try:
        import swarmscope_probe  # noqa: F401
    except Exception:
        # This Python is too old for the probe. `swarmscope exec` warns if no rank reports.
        pass
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
        sys.modules[__name__] = own


_start()
