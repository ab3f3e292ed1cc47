"""What earlier releases left in clusters. These files stand for users' clusters, so never edit them.

`format-1/` is from commit ae358ad, run by `ansible-playbook` in the lab on OVHcloud's stand-in. Each file says under
`stopped` how the last run ended; most continue the cluster of the phase before. A kill was SIGKILL at the write named.

| Key | Holds |
|---|---|
| `at`, `variables` | The Unix time of the capture, and the inventory of the run |
| `config_maps`, `reports` | Records, ledgers and JSON reports, as they were stored |
| `nodes`, `pods` | Each node's marks; each pod's node and, if it was detached, its metadata |
| `pools`, `objects` | The rest of the cluster |
"""

import json
from pathlib import Path

SAMPLES = {path.stem: json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("format-1/*.json"))}


def stored(sample, key):
    """Return the ConfigMap with this key, and the key's content; or None."""
    return next(((item, json.loads(item["data"][key])) for item in sample["config_maps"] if key in item["data"]), None)
