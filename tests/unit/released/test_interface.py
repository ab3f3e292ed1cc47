"""A playbook that was written for a release must keep working."""

from collections import defaultdict
from pathlib import Path

import yaml
from ansible_collections.bluegreen.nodepool.plugins.plugin_utils._variables import known_variables
from ansible_doc import ROOT, pages


def add_options(names, owner, options):
    for name, option in options.items():
        names[f"options of {owner}"].update([name, *option.get("aliases", ())])
        names[f"choices of {name}"].update(option.get("choices", ()))
        add_options(names, name, option.get("suboptions", {}))


def present_names():
    names = defaultdict(set, variables=known_variables())
    names["playbooks"] = {path.stem for path in (*ROOT.glob("playbooks/*.yml"), *ROOT.glob("*-*.yml"))}
    names["roles"] = {path.name for path in (ROOT / "roles").iterdir()}
    for plugin, page in (pages() | pages("inventory")).items():
        names["plugins"].add(plugin)
        names[f"returns of {plugin}"] = set(page["return"] or ())
        add_options(names, plugin, page["doc"].get("options", {}))
    return names


def test_every_released_name_still_exists():
    released, present = yaml.safe_load(Path(__file__).with_name("interface.yml").read_text()), present_names()

    gone = [f"{kind}: {name}" for kind, names in released.items() for name in set(names.split()) - present[kind]]

    assert gone == []
