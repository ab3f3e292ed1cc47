"""`make traffic-pulls`: the gap of a lone pod whose image comes through a thin line."""

import argparse
import sys

from lab.manifests import service, statefulset
from lab.real import RealLab
from lab.real.registry import IMAGE, Registry, pull_secret
from lab.standins import stand_in

from traffic import scenarios
from traffic.http_client import HttpLoad, answers

SIZE, BYTES_A_SECOND = 30 * 10**6, 10**6
NODES, SHARE_OF_KUBECTL = 2, 1 / 3
SERVE = "cd /www; echo done | tee index.html > slow; trap exit TERM; httpd -f -p 8080 & wait"
TAINT = {"key": "dedicated", "value": "wiki", "effect": "NoExecute"}


def wiki():
    """With a pull secret, under Pod Security `restricted` and a quota, on tainted nodes."""
    container = {
        "command": ["sh", "-c", SERVE],
        "readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1, "timeoutSeconds": 5},
        "resources": {"limits": {"memory": "128Mi"}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    spec = {
        "imagePullSecrets": [{"name": "login"}],
        "securityContext": {"runAsNonRoot": True, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
    }
    options = {"image": IMAGE, "container": container, "pod_spec": spec, "tolerations": [TAINT]}
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    quota = {"metadata": {"name": "quota"}, "spec": {"hard": {"limits.memory": "128Mi", "pods": "3"}}}
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default", "labels": labels}},
        {"apiVersion": "v1", "kind": "ResourceQuota", **quota},
        pull_secret("login", "default"),
        statefulset("wiki", volumes=[{"name": "www", "emptyDir": {"medium": "Memory"}}], **options),
        service("wiki"),
    ]


def _migrate(lab, provider):
    allow = {"nodepool_allow": ["downtime:default/wiki", "local_data:default/wiki"], "nodepool_timeout": "5m"}
    return lab.playbook("migrate-pool.yml", provider.migration() | allow)


def ours(lab, provider, registry):
    _migrate(lab, provider).succeeded()


def no_build(lab, provider, registry):
    registry.publish("s390x")
    run = _migrate(lab, provider).failed()
    print(run.result["msg"])
    assert "no match for platform" in run.output


def kubectl(lab, provider, registry):
    scenarios.kubectl(lab, provider, NODES, taints=[TAINT])


def measure(replace_pool):
    """Return what the client saw."""
    with RealLab() as lab, stand_in("ovh", lab) as provider, Registry(lab, SIZE) as registry:
        scenarios.reach_services(lab)
        provider.seed_pool(scenarios.BLUE, NODES, taints=[TAINT])
        lab.apply(*wiki())
        target = scenarios.address_of(lab, "wiki")
        lab.wait_for(lambda: answers(target), "the app to answer")
        registry.bytes_a_second = BYTES_A_SECOND
        with HttpLoad({"wiki": target}) as load:
            replace_pool(lab, provider, registry)
            lab.wait_for(lambda: answers(target), "the app to answer again", 300)
        assert [pod["metadata"]["name"] for pod in lab.pods()] == ["wiki-0"]
        started = lab.api.list("events", fields="reason=Started")
        assert {event["involvedObject"]["name"] for event in started} == {"wiki-0"}, "a puller has run"
        lab.raise_errors()
        return load.tallies["wiki"]


def main():
    runs = {"ours": ours, "kubectl": kubectl, "no-build": no_build}
    parser = argparse.ArgumentParser(prog="make traffic-pulls")
    parser.add_argument("--runs", nargs="+", choices=list(runs), default=list(runs))
    seen = {}
    for name in parser.parse_args().runs:
        tally = seen[name] = measure(runs[name])
        print(f"{name}: longest gap {tally.longest_gap:.1f} s, {tally.failed} of {tally.requests} failed", flush=True)
    if "no-build" in seen and seen["no-build"].failed:
        return "An image with no build cost requests."
    if {"ours", "kubectl"} <= seen.keys() and seen["ours"].longest_gap > seen["kubectl"].longest_gap * SHARE_OF_KUBECTL:
        return "The gap is more than a third of kubectl's."
    return 0


if __name__ == "__main__":
    sys.exit(main())
