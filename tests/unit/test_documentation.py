"""The documentation agrees with what is declared."""

import re

import pytest
import yaml
from ansible_collections.bluegreen.nodepool.plugins.module_utils._options.modules import SPECS
from ansible_collections.bluegreen.nodepool.plugins.modules import kubeadm_host
from ansible_collections.bluegreen.nodepool.plugins.plugin_utils._variables import SURVEY, known_variables
from ansible_doc import ROOT, pages

MODULES = sorted(path.stem for path in (ROOT / "plugins/modules").glob("*.py"))
FOR_MACHINES = {"assert_remote": {}, "kubeadm_host": kubeadm_host.ARGUMENT_SPEC}  # They know no cluster.


def comparable(options, nested):
    return {
        name: {
            "type": option.get("type", "str"),
            "required": option.get("required", False),
            "choices": sorted(option.get("choices", ())),
            "aliases": sorted(option.get("aliases", ())),
            "default": option.get("default"),
            "elements": option.get("elements"),
            "options": comparable(option.get(nested, {}), nested),
        }
        for name, option in options.items()
    }


@pytest.mark.parametrize("module", MODULES)
def test_a_module_documents_exactly_its_options(module):
    spec = (SPECS | FOR_MACHINES)[module]
    assert comparable(pages()[module]["doc"].get("options", {}), "suboptions") == comparable(spec, "options")


def test_every_module_has_its_action_and_is_in_the_action_group():
    runtime = yaml.safe_load((ROOT / "meta/runtime.yml").read_text())
    (group,) = runtime["action_groups"].values()

    # The group is for setting credentials once, which a module that reaches no cluster would refuse.
    assert sorted(group) == [name for name in MODULES if "kubeconfig" in SPECS.get(name, ())]
    assert set(SPECS) <= {path.stem for path in (ROOT / "plugins/action").glob("*.py")}


def test_the_list_of_variables_is_whole():
    listed = set(re.findall(r"\bnodepool_\w+", (ROOT / "docs/variables.md").read_text()))
    assert listed == known_variables() | {SURVEY}


def test_a_role_describes_only_real_variables_and_gives_none_a_value():
    for path in ROOT.glob("roles/*/meta/argument_specs.yml"):
        for entry in yaml.safe_load(path.read_text())["argument_specs"].values():
            assert entry["options"].keys() <= known_variables(), path
            for name, option in entry["options"].items():
                choices = SPECS["migration"].get(name.removeprefix("nodepool_"), {}).get("choices", ())
                assert all(f"V({choice})" in option["description"] for choice in choices), (path, name)
    # A default would turn an unset soak into a set one.
    assert not list(ROOT.glob("roles/*/defaults"))


def test_links_between_pages_lead_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")):
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
