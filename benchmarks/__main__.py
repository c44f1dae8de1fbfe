"""Prints the table of docs/performance.md: `python -m benchmarks [TOPIC...]`."""

import sys
from importlib import import_module

from benchmarks.measure import shown

TOPICS = (
    *("elastic_net", "kernels", "covariates", "prognosis", "clark"),
    *("ingest", "tables", "fluency", "prediction", "scaling"),
)


print("| work | peer | its time | ours | ratio | target | remark |\n" + "|---" * 7 + "|")
lacking = []
for topic in sys.argv[1:] or TOPICS:
    try:
        module, _, part = topic.partition(".")
        rows = getattr(import_module(f"benchmarks.{module}"), part or "rows")
    except ModuleNotFoundError as error:
        lacking.append(f"{topic} was not run: it needs {error.name}.")
        continue
    for row in rows():
        missed = " (missed)" if row.ratio < (row.target or 0) else ""
        target = f"{row.target:g}×{missed}" if row.target else ""
        digits = 2 if missed else 1 if row.ratio < 20 else 0
        ratio = f"{row.ratio:.{digits}f}×"
        times = shown(row.peer_seconds), shown(row.our_seconds)
        cells = (row.work, row.peer, *times, ratio, target, row.remark)
        print(f"| {' | '.join(cells)} |", flush=True)
sys.exit("\n".join(lacking) or None)
