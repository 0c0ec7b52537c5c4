"""Run the benchmarks named on the command line, or all of them, and print one Markdown table for each."""

import importlib
import pkgutil
import sys
from pathlib import Path

known = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.name[0] != "_"]
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"No benchmark is named {', '.join(sorted(unknown))}. Choose from: {', '.join(known)}")
for name in sys.argv[1:] or known:
    print(f"\n## {name}\n\n| What | Measured | Target |\n|---|---|---|", flush=True)
    for row in importlib.import_module(f"benchmarks.{name}").measure():
        print("|", " | ".join(row), "|", flush=True)
