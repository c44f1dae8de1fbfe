"""`python -m prefect server start`, in a process that ends with its parent, however that ends."""

import gc
import os
import runpy
import sys
from pathlib import Path

from cogvox.flows.database import start_from_cache
from cogvox.tasks.cluster.child import follow_parent

if __name__ == "__main__":
    orders = follow_parent()
    home = orders["home"] or orders["scratch"]
    start_from_cache(Path(home))
    os.environ["PREFECT_HOME"] = home
    os.chdir(orders["scratch"])  # away from any .env or prefect.toml
    gc.set_threshold(100_000)  # frequent collections slow the many imports, and find nothing
    sys.argv[1:] = ["--no-prompt", "server", "start", *orders["options"]]
    runpy.run_module("prefect", run_name="__main__")
