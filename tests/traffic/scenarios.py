"""Ways to replace a pool, and the cluster under load that each is tried on."""

import contextlib
import subprocess
import time
from dataclasses import dataclass

from lab.control_plane import SERVICE_NETWORK
from lab.real import RealLab
from lab.standins import stand_in

from traffic import apps, balancer
from traffic.http_client import HttpLoad, answers
from traffic.pod_balancer import PodBalancer
from traffic.redis_client import Connection, RedisLoad

BLUE, GREEN, NODES = "small", "large", 3
RULES = {"nodepool_workloads": [{"match": "default/redis", "profile": "redis-cluster"}]}
# Twice what HAProxy needs to notice a node.
BALANCER_SECONDS = 12


@dataclass
class Outcome:
    seconds: float
    http: dict  # {app: Tally}
    redis: object  # a Tally, if Redis ran
    killed: list


def _playbook(lab, provider, name, **variables):
    waits = {"nodepool_balancer_delay": BALANCER_SECONDS, "nodepool_balancer_drain": 3, "nodepool_timeout": "10m"}
    variables = provider.migration(BLUE, GREEN) | RULES | waits | variables
    lab.playbook(name, variables, timeout=900).succeeded()


def ours(lab, provider):
    _playbook(lab, provider, "migrate-pool.yml")
    return GREEN


def rollback(lab, provider):
    _playbook(lab, provider, "migrate-pool.yml", nodepool_stop_after="soak")
    assert lab.nodes_of("single") <= set(provider.pools()[GREEN].nodes), "nothing moved, so nothing can move back"
    _playbook(lab, provider, "rollback-pool.yml")
    return BLUE


def no_local_wait(lab, provider):
    _playbook(lab, provider, "migrate-pool.yml", nodepool_balancer_delay=0)
    return GREEN


def no_profile(lab, provider):
    _playbook(lab, provider, "migrate-pool.yml", nodepool_workloads=[])
    return GREEN


def default_waits(lab, provider):
    lab.playbook("migrate-pool.yml", provider.migration(BLUE, GREEN), timeout=900).succeeded()
    return GREEN


def no_pod_wait(lab, provider):
    _playbook(lab, provider, "migrate-pool.yml", nodepool_balancer_drain=0)
    return GREEN


def kubectl(lab, provider, nodes=NODES, taints=()):
    """The recipe in GKE's guide to changing machine type: cordon every node, drain each in turn, delete the pool."""
    blue = provider.pools()[BLUE].nodes
    provider.seed_pool(GREEN, nodes, provider.large, taints=taints)
    for node in blue:
        lab.kubectl("cordon", node, check=True)
    for node in blue:
        flags = ["--force", "--ignore-daemonsets", "--delete-emptydir-data", "--grace-period=10"]
        lab.kubectl("drain", *flags, node, check=True, timeout=600)
    lab.kubectl("delete", "nodepool", BLUE, check=True)
    lab.wait_for(lambda: BLUE not in provider.pools(), "blue to go")
    return GREEN


def measure(replace_pool, app_names, provider_name):
    """Run one of the functions above on a new cluster, under load on the apps named."""
    http = {name: objects for name, objects in (apps.http_apps() | apps.targeted_apps()).items() if name in app_names}
    targeted = sorted(http.keys() & apps.targeted_apps())
    workloads = [item for objects in http.values() for item in objects] + (apps.redis() if "redis" in app_names else [])
    with RealLab() as lab, stand_in(provider_name, lab) as provider, contextlib.ExitStack() as stack:
        reach_services(lab)
        provider.seed_pool(BLUE, NODES)
        fronts = stack.enter_context(PodBalancer(lab, targeted)).addresses if targeted else {}
        lab.apply(*workloads)
        targets = {name: balancer.start(lab, name) if name == "ingress" else address_of(lab, name) for name in http}
        targets |= fronts
        lab.wait_for(lambda: all(map(answers, targets.values())), "every app to answer")
        redis = RedisLoad(form_redis_cluster(lab)) if "redis" in app_names else contextlib.nullcontext()
        with redis as writes, HttpLoad(targets) as load:
            start = time.monotonic()
            survivor = replace_pool(lab, provider)
            lab.wait_serving(*workloads)
            lab.wait_for(lambda: all(map(answers, targets.values())), "every app to answer again")
            seconds = time.monotonic() - start
        assert list(provider.pools()) == [survivor], f"only {survivor} should be left of {provider.pools()}"
        lab.raise_errors()
        return Outcome(seconds, load.tallies, writes and writes.tally, lab.referee.killed)


def reach_services(lab):
    """Send the clients' requests through the kube-proxy of a node that is in neither pool and takes no pods."""
    edge = lab.machines.add("edge", taints=[{"key": "edge", "effect": "NoSchedule"}])
    subprocess.run(["ip", "route", "replace", SERVICE_NETWORK, "via", edge.address], check=True)


def address_of(lab, name):
    spec = lab.api.get("services", name)["spec"]
    return spec["clusterIP"], spec["ports"][0]["port"]


def form_redis_cluster(lab):
    """Make three masters with a replica each, and return the address of their Service."""
    addresses = [(lab.api.get("pods", name)["status"]["podIP"], 6379) for name in apps.REDIS_PODS]
    members = [f"{host}:{port}" for host, port in addresses]
    create = ["redis-cli", "--cluster", "create", *members, "--cluster-replicas", "1", "--cluster-yes"]
    subprocess.run(create, check=True, capture_output=True, timeout=120)

    def is_whole():
        reports = [Connection(address).call("CLUSTER", "INFO") for address in addresses]
        reports += [Connection(address).call("INFO", "replication") for address in addresses]
        return ("".join(reports).count("cluster_state:ok"), "".join(reports).count("master_link_status:up")) == (6, 3)

    lab.wait_for(is_whole, "the Redis replicas to sync")
    return address_of(lab, "redis")
