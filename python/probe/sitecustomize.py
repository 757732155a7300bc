"""Starts the rank probe in a new interpreter, then steps aside for the user's own sitecustomize."""

import os
import sys


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    try:
        import swarmscope_probe  # noqa: F401
    except Exception:
        # A Python too old for the probe. `exec` says so if no rank turns up.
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
