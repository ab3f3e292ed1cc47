"""Whose turn it is."""

from datetime import UTC, datetime
from types import SimpleNamespace

from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.order import Order, next_round
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import Pod
from ansible_collections.bluegreen.nodepool.plugins.module_utils._options.window import next_opening
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.classify import Tier


def item(name, tier=Tier.ORDINARY, beside=None):
    terms = [{"labelSelector": {"matchLabels": {"app": beside}}}] if beside else []
    spec = {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}
    pod = Pod({"metadata": {"name": name, "namespace": "ns", "uid": name, "labels": {"app": name}}, "spec": spec})
    workload = SimpleNamespace(id=SimpleNamespace(key=f"ns/{name}"))
    return SimpleNamespace(workload=workload, leaving=[pod], tier=tier, gap=tier is Tier.GAP)


def rounds(items, order, gaps_may_begin=True):
    """Until nothing is due."""
    found = []
    while due := next_round(items, order, gaps_may_begin).due:
        found.append(" ".join(own.leaving[0].name for own in due))
        items = [own for own in items if own not in due]
    return found


def test_storage_goes_after_all_whatever_the_order_says():
    items = [item("disks", Tier.STORAGE), item("db"), item("web"), item("pilot")]
    assert rounds(items, Order(("ns/pilot", "ns/disks"), ("ns/db",))) == ["pilot", "web", "db", "disks"]


def test_a_workload_takes_along_what_it_cannot_start_without():
    items = [item("pilot", beside="cache"), item("cache", beside="db"), item("db"), item("web")]
    assert rounds(items, Order(("ns/pilot",), ("ns/db",))) == ["pilot cache db", "web"]


def test_a_closed_window_holds_gaps_what_needs_them_and_what_follows():
    items = [item("wiki", Tier.GAP), item("plugin", beside="wiki"), item("web"), item("db")]
    assert rounds(items, Order(last=("ns/db",)), gaps_may_begin=False) == ["web"]


def test_the_next_opening_is_in_the_windows_own_zone():
    friday_noon = datetime(2027, 1, 1, 12, 0, 30, tzinfo=UTC).timestamp()
    assert next_opening("Mon 02:00-03:00 Europe/Paris", friday_noon) == datetime(2027, 1, 4, 1, tzinfo=UTC).timestamp()
