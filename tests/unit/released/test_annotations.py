"""Annotations that a release wrote must stay readable, so never edit these texts."""

from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.marks import marked_since, marks_on
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import Node, Pod


def annotated(key, text):
    return {"metadata": {"name": "one", "annotations": {f"nodepool.bluegreen/{key}": text}}}


def test_marks_of_format_1():
    text = '{"format": 1, "since": 1798209600, "originals": {"shield": "false", "cordon": null}}'
    node = Node(annotated("marks", text))

    assert (marks_on(node), marked_since([node])) == ({"shield": "false", "cordon": None}, 1798209600)


def test_a_detachment_of_format_1():
    text = (
        '{"format": 1, "template_hash": "85dcfd85bc", "owners": [{"kind": "ReplicaSet", "uid": "7d1c"}], '
        '"deployment": "web", "floor": 3, "withdrawn": {"app": "web"}}'
    )
    detachment = Pod(annotated("detached", text)).detachment

    assert detachment.labels == {"app": "web", "pod-template-hash": "85dcfd85bc"}
    assert detachment.owners == [{"kind": "ReplicaSet", "uid": "7d1c"}]
    assert (detachment.deployment, detachment.floor) == ("web", 3)
