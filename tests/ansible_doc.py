"""The collection's plugins as `ansible-doc` describes them."""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


@cache
def pages(kind="module"):
    directory = ROOT / "plugins" / ("modules" if kind == "module" else kind)
    names = [f"bluegreen.nodepool.{path.stem}" for path in directory.glob("*.py")]
    command = [Path(sys.executable).with_name("ansible-doc"), "--json", "--type", kind, *names]
    done = subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return {name.rpartition(".")[2]: page for name, page in json.loads(done.stdout).items()}
