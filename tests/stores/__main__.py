"""`make traffic-stores`."""

import argparse
import os
import sys
import time

from lab.objects import is_serving
from lab.real import RealLab, images
from lab.standins import stand_in
from traffic import scenarios

from stores.base import Writes
from stores.etcd import Etcd
from stores.patroni import Patroni
from stores.redis import RedisCluster, RedisSentinel

STORES = {"redis-cluster": RedisCluster, "redis-sentinel": RedisSentinel, "patroni": Patroni, "etcd": Etcd}


def ours(lab, provider, rule):
    variables = provider.migration(scenarios.BLUE, scenarios.GREEN) | {"nodepool_timeout": "5m"}
    run = lab.start_playbook("migrate-pool.yml", variables | {"nodepool_workloads": [rule]})
    run.follow()
    run.succeeded()


WAYS = {"ours": ours, "kubectl": lambda lab, provider, rule: scenarios.kubectl(lab, provider)}


def measure(profile, way):
    """Return a line of results, and each way in which they break the promise."""
    with RealLab() as lab, stand_in("ovh", lab) as provider:
        store = STORES[profile](lab)
        lab.images = images.write_archive(lab.images, store.files)
        scenarios.reach_services(lab)
        provider.seed_pool(scenarios.BLUE, scenarios.NODES)
        manifests, seconds = store.manifests(), None
        try:
            lab.apply(*manifests)
            store.form()
            store.patiently(store.is_whole, "the store to form")
            before, serving = store.elections(), []
            lab.pod_mirror.listeners.append(lambda *change: serving.append(sum(map(is_serving, lab.pod_mirror.all()))))
            with Writes(store) as writes:
                started = time.monotonic()
                WAYS[way](lab, provider, {"match": f"default/{store.workload}", "profile": profile})
                seconds = time.monotonic() - started
                lab.wait_serving(*manifests)
                store.patiently(store.is_whole, "the store to be whole again")
        except (AssertionError, TimeoutError) as error:
            if way != "ours" and seconds:
                tally = writes.tally
                counts = (
                    f"{len(tally.answers)} acknowledged, {tally.failed} refused, at least {min(serving)} pods Ready"
                )
                return f"it did not recover from a drain of {seconds:.0f} s ({error}); {counts}", []
            print(
                lab.kubectl(
                    "logs", f"--selector=app={store.workload}", "--all-containers", "--prefix", "--tail=30"
                ).stdout
            )
            raise
        lost = len(store.patiently(lambda: store.missing(writes.acknowledged), "the store to be read"))
        elections, tally = store.patiently(store.elections, "the store's history") - before, writes.tally
        lab.raise_errors()
    errors = ", ".join(f"{count} {reason}" for reason, count in tally.errors.most_common())
    line = (
        f"{lost} lost of {len(tally.answers)} acknowledged, {tally.failed} refused ({errors or 'none'}), "
        f"longest gap {tally.longest_gap:.2f} s, {elections} elections, at least {min(serving)} pods Ready, "
        f"{seconds:.0f} s at load {os.getloadavg()[0]:.0f}"
    )
    pods = next(item["spec"]["replicas"] for item in manifests if item["kind"] == "StatefulSet")
    faults = {
        "no write was acknowledged": not tally.answers,
        "acknowledged writes were lost": lost,
        f"{store.leaders} hand-overs were expected": elections != store.leaders,
        f"writes stopped for {store.longest_gap} s": store.longest_gap and tally.longest_gap >= store.longest_gap,
        "two pods were out at once": min(serving) < pods - 1,
    }
    return line, [text for text, is_so in faults.items() if is_so and way == "ours"]


def main():
    parser = argparse.ArgumentParser(prog="make traffic-stores")
    parser.add_argument("stores", nargs="+", choices=list(STORES))
    parser.add_argument("--ways", nargs="+", choices=list(WAYS), default=list(WAYS))
    options, lines, faults = parser.parse_args(), [], []
    for profile in options.stores:
        for way in options.ways:
            print(f"\n=== {profile}, {way}\n", flush=True)
            line, found = measure(profile, way)
            print(line, flush=True)
            lines.append(f"{profile}, {way}: {line}")
            faults += [f"{profile}: {fault}" for fault in found]
    print("", *lines, sep="\n")
    return "\n".join(["The check of stores failed:", *faults]) if faults else 0


sys.exit(main())
