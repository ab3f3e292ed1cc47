import codecs
import copy
import difflib
import random
import re

import pytest
import yaml
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.gdc.cluster_file import ClusterFile
from ansible_collections.bluegreen.nodepool.plugins.module_utils._values import merged

PLAIN = """\
# Paths are on the admin workstation.
gcrKeyPath: /keys/gcr.json   # read-only account
sshPrivateKeyPath: '/keys/id'
---
apiVersion: baremetal.cluster.gke.io/v1
kind: Cluster
metadata:
  name: shop
  namespace: cluster-shop
spec:
  type: user   # Zürich
  controlPlane:
    nodePoolSpec:
      nodes:
      - address: 10.0.0.1  # rack 1
      # rack 2 is on the UPS
      - address: 10.0.0.2
      - address: 10.0.0.3  # rack 3

  clusterNetwork:
    services:
      cidrBlocks: [ "10.96.0.0/20" ]
  # bypassPreflightCheck: false
---
apiVersion: baremetal.cluster.gke.io/v1
kind: NodePool
metadata:
  name: old
  namespace: cluster-shop
spec:
  clusterName: shop
  nodes:
  - address: 10.0.1.1
  - address: 10.0.1.2
"""


def reindented(text, width):
    return re.sub(r"(?m)^(?:  )+", lambda spaces: " " * (len(spaces[0]) // 2 * width), text)


SAVED = {
    "plain": PLAIN.encode(),
    "leading dashes": f"---\n{PLAIN}".encode(),
    "trailing dashes": f"{PLAIN}---\n".encode(),
    "no last newline": PLAIN.rstrip().encode(),
    "crlf": PLAIN.replace("\n", "\r\n").encode(),
    "bom": codecs.BOM_UTF8 + PLAIN.encode(),
    "bom, crlf and dashes": codecs.BOM_UTF8 + f"--- # header\n{PLAIN}---".replace("\n", "\r\n").encode(),
    "utf-16": PLAIN.replace("\n", "\r\n").encode("utf-16"),
    "one space": reindented(PLAIN, 1).encode(),
    "four spaces": reindented(PLAIN, 4).encode(),
    "indented dashes": PLAIN.replace("- address", "   -   address").encode(),
}


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "shop.yaml"
    path.write_text(PLAIN)
    return path


def edit(path, kind, name, patch):
    file = ClusterFile.read(str(path))
    document = patch and merged(file.objects(kind).get(name, {}), patch)
    return file.with_document(kind, name, document).replace(file)


def changed_lines(before, after):
    lines = difflib.ndiff(
        *(re.findall(r".*\n", text.rstrip("\r\n") + "\r\n"[-1 - ("\r" in text) :]) for text in (before, after))
    )
    return [line[0] + " ".join(line[1:].split()) for line in lines if line[0] in "+-"]


def control_plane(*numbers):
    return {"spec": {"controlPlane": {"nodePoolSpec": {"nodes": [{"address": f"10.0.0.{n}"} for n in numbers]}}}}


NEW_POOL = {"kind": "NodePool", "metadata": {"name": "new"}, "spec": {"nodes": [{"address": "10.0.2.1"}]}}
EDITS = [
    ("Cluster", "shop", control_plane(1, 3), ["-- address: 10.0.0.2"]),
    ("Cluster", "shop", control_plane(1, 2, 4), ["-- address: 10.0.0.3 # rack 3", "+- address: 10.0.0.4"]),
    ("Cluster", "shop", {"spec": {"nodeAccess": {"loginUser": "no"}}}, ["+nodeAccess:", '+loginUser: "no"']),
    (
        "Cluster",
        "shop",
        {"spec": {"clusterNetwork": {"services": {"cidrBlocks": ["10.96.0.0/16"]}}}},
        ['-cidrBlocks: [ "10.96.0.0/20" ]', "+cidrBlocks: [ 10.96.0.0/16 ]"],
    ),
    ("NodePool", "old", {"spec": {"nodes": [{"address": "10.0.1.1"}]}}, ["-- address: 10.0.1.2"]),
    ("NodePool", "old", {"spec": {"labels": {"a": "1"}}}, ["+labels:", '+a: "1"']),
]


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(("kind", "name", "patch", "lines"), EDITS)
def test_only_the_intended_lines_change(path, saved, kind, name, patch, lines):
    path.write_bytes(SAVED[saved])
    before = ClusterFile.read(str(path))

    edit(path, kind, name, patch)

    after = ClusterFile.read(str(path))
    assert sorted(changed_lines(before.text, after.text)) == sorted(lines)
    assert after.objects(kind)[name] == merged(before.objects(kind)[name], patch)
    assert path.read_bytes()[:40] == SAVED[saved][:40]
    assert after.text.count("\r") == (after.text.count("\n") if "\r" in before.text else 0)


@pytest.mark.parametrize("saved", SAVED)
def test_a_document_added_and_removed_leaves_the_same_bytes(path, saved):
    path.write_bytes(SAVED[saved])

    edit(path, "NodePool", "new", NEW_POOL)
    assert list(ClusterFile.read(str(path)).objects("NodePool")) == ["old", "new"]
    edit(path, "NodePool", "new", None)

    assert path.read_bytes() == SAVED[saved]


def test_a_removed_document_leaves_its_neighbours_comments(path):
    path.write_text(PLAIN + "  # - address: 10.0.1.3\n# Keep me.\n---\nkind: BGPPeer\nmetadata: {name: a}\n")

    edit(path, "NodePool", "old", None)

    assert path.read_text().endswith(
        "  # bypassPreflightCheck: false\n# Keep me.\n---\nkind: BGPPeer\nmetadata: {name: a}\n"
    )


def test_the_backup_the_mode_and_a_link_are_kept(path, tmp_path):
    path.chmod(0o640)
    link = tmp_path / "link.yaml"
    link.symlink_to(path)

    backup = edit(link, "NodePool", "old", None)

    assert link.is_symlink()
    assert "name: old" not in path.read_text()
    assert (tmp_path / backup).read_text() == PLAIN
    assert {item.stat().st_mode & 0o777 for item in tmp_path.iterdir()} == {0o640}
    assert len(list(tmp_path.iterdir())) == 3


def test_an_edit_made_meanwhile_is_not_overwritten(path):
    file = ClusterFile.read(str(path))
    path.write_text(PLAIN + "# mine\n")

    with pytest.raises(InputError, match="Someone has just edited"):
        file.with_document("NodePool", "old", None).replace(file)
    assert path.read_text().endswith("# mine\n")


def test_an_edit_that_an_anchor_would_spread_is_refused(path):
    text = "kind: NodePool\nmetadata: {name: old}\nspec:\n  labels: &shared\n    a: b\n  other: *shared\n"
    path.write_text(text)

    with pytest.raises(InputError, match="shares a YAML anchor"):
        edit(path, "NodePool", "old", {"spec": {"labels": {"a": "c"}}})
    assert path.read_text() == text

    edit(path, "NodePool", "old", {"spec": {"other": {"a": "c"}}})
    assert path.read_text() == text.replace(" *shared", "\n    a: c")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + "---\nkind: NodePool\nmetadata: {name: old}\n", "NodePool old twice"),
        (PLAIN + "---\nkind: BGPPeer\nname: a\n", "lacks metadata.name"),
        (PLAIN + "\tx: [", "not valid YAML at line 35"),
        ("a: " + "[" * 100 + "]" * 100, "64 levels"),
        ("#" * (2 << 20), "limit of 1 MiB"),
    ],
    ids=["twice", "nameless", "broken", "deep", "large"],
)
def test_bad_files_are_refused(path, text, message):
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        ClusterFile.read(str(path))


SCALARS = ["a", "true", "1e3", "10.0.0.1", "a: b # c", "{{ x }}", "two\nlines\n", "", "é", 5, True, None, "2027-01-01"]


def random_value(rng, depth):
    kind = rng.choice(["map", "list", "scalar"] if depth else ["scalar"])
    if kind == "map":
        return {key: random_value(rng, depth - 1) for key in rng.sample(["name", "key", "b", "c/d"], rng.randrange(4))}
    return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))] if kind == "list" else rng.choice(SCALARS)


def mutated(rng, value):
    if isinstance(value, dict) and rng.random() < 0.9:
        kept = {key: mutated(rng, item) for key, item in value.items() if rng.random() < 0.85}
        return kept | ({"new": random_value(rng, 2)} if rng.random() < 0.3 else {})
    if isinstance(value, list) and rng.random() < 0.9:
        kept = [mutated(rng, item) for item in value if rng.random() < 0.8]
        if rng.random() < 0.4:
            kept.insert(rng.randint(0, len(kept)), random_value(rng, 2))
        return kept
    return random_value(rng, 2) if rng.random() < 0.3 else copy.deepcopy(value)


def test_random_edits_of_random_layouts_give_the_document_asked_for():
    for seed in range(400):
        rng = random.Random(seed)
        old = {"kind": "Thing", "metadata": {"name": "x"}, "spec": {key: random_value(rng, 3) for key in "pqr"}}
        new = old | {"spec": mutated(rng, old["spec"])}
        style = {"indent": rng.choice([2, 3, 5]), "default_flow_style": rng.choice([False, False, None, True])}
        body = yaml.safe_dump(old, sort_keys=False, **style)
        text = f"header: 1 # kept\n---\n{body}" + rng.choice(["", "---\nlast: 2\n"])
        text = text.replace("\n", rng.choice(["\n", "\r\n"]))
        text = rng.choice([text, text.rstrip()])
        documents = list(yaml.safe_load_all(text))

        edited = ClusterFile(f"seed {seed}", text, documents).with_document("Thing", "x", new)

        assert list(yaml.safe_load_all(edited.text)) == [documents[0], new, *documents[2:]]
        assert edited.text.startswith("header: 1 # kept")
