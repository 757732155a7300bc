"""swarmscope's rank probe: times the phases of each training step, and changes nothing else.

Importing it is all it takes, before or after torch. It does nothing without SWARMSCOPE_RANKS_DIR.
"""

import os

from . import imports

if os.environ.get("SWARMSCOPE_RANKS_DIR"):
    imports.watch(os.path.abspath(os.environ["SWARMSCOPE_RANKS_DIR"]))
