"""swarmscope's rank probe: times the phases of each training step, and changes nothing else.

Import this package before or after torch. The probe does nothing without SWARMSCOPE_RANKS_DIR.
"""

import os

from . import imports

# DeepSpeed's launcher passes on only variables with certain prefixes, of which PYTHON is one.
_folder = os.environ.get("SWARMSCOPE_RANKS_DIR", os.environ.get("PYTHON_SWARMSCOPE_RANKS_DIR"))
if _folder:
    imports.watch(os.path.abspath(_folder))
