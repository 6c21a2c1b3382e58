import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

for name in sys.argv[1:] or ("peers", "features", "polling", "cluster"):
    benchmark = import_module(f"benchmarks.{name}")
    with tempfile.TemporaryDirectory() as folder:
        os.environ.clear()
        os.environ.update(HOME=folder, TZ="UTC", PATH=f"{Path(sys.executable).parent}:/usr/bin:/bin")
        os.chdir(folder)
        print(f"\n## {name}\n", flush=True)
        benchmark.main(Path(folder))
