"""One racer on a fresh copy of one cluster."""

import contextlib
import os
import re
import threading
import time
from dataclasses import dataclass
from statistics import median

from lab.runs import processes_of

from bench import racers
from bench.clusters import START_SECONDS, STOP_SECONDS, InstantOvh


@dataclass
class Result:
    seconds: float
    dark: int
    dark_seconds: float
    pods: int
    starts: int
    requests: int
    edited: int
    timeline: list  # (seconds, serving pods, dark workloads)
    estimate: float | None  # The plan's, as a share of what the drain then took.


@contextlib.contextmanager
def seeded(lab, cluster, with_green=True):
    size, manifests = cluster
    try:
        with InstantOvh(lab) as ovh:
            blue = ovh.seed_pool("small", size)
            lab.start_seconds, lab.stop_seconds = START_SECONDS, STOP_SECONDS  # The estimate reads their first start.
            lab.apply(*manifests, wait=False)
            lab.wait_serving(*manifests, timeout=900)
            if with_green:
                ovh.seed_pool("large", size, ovh.large)
            lab.referee.begin()
            lab.audit.mark()
            yield ovh, blue
    finally:
        lab.reset()


def race(lab, cluster, racer):
    with seeded(lab, cluster, with_green=racer is not racers.migrate_pool) as (ovh, blue):
        full = {name: score.serving for name, score in lab.referee.report().items()}
        started = time.monotonic()
        run = racer(lab, ovh, blue)
        lab.wait_for(
            lambda: all(score.serving == full[name] for name, score in lab.referee.report().items()), "all pods"
        )
        seconds, scores = time.monotonic() - started, lab.referee.report()
        return Result(
            seconds=seconds,
            dark=len(lab.referee.dark()),
            dark_seconds=sum(score.dark_seconds for score in scores.values()),
            pods=sum(full.values()),
            starts=sum(score.starts for score in scores.values()),
            requests=len(lab.audit.requests("product" if run else "peer")),
            edited=sum(item["metadata"]["generation"] > 1 for item in lab.api.list("deployments")),
            timeline=_timeline(scores, full, started),
            estimate=_estimate(run) if racer is racers.migrate_pool else None,
        )


def _estimate(run):
    planned = next(result["plan"]["estimate"] for result in run.results if "plan" in result)
    minutes, seconds = re.search(r"pods moved in (?:(\d+)m)? ?(?:(\d+)s)?", run.output).groups(0)
    return planned["drain_seconds"] / (int(minutes) * 60 + int(seconds))


def check_overhead(lab, cluster, tries=7):
    """The median seconds of `--check`, and of a playbook with no task."""

    def seconds(*playbook):
        started = time.monotonic()
        racers.finished(lab.start_playbook(*playbook))
        return time.monotonic() - started

    with seeded(lab, cluster, with_green=False) as (ovh, _):
        plan, empty = ("migrate-pool.yml", ovh.migration(), "--check"), [{"hosts": "clusters", "gather_facts": False}]
        pairs = [(seconds(*plan), seconds(empty)) for _ in range(tries)]
    return [median(column) for column in zip(*pairs, strict=True)]


def _timeline(scores, full, started):
    changes = sorted((entry[0], name, entry[1]) for name, score in scores.items() for entry in score.timeline)
    serving, points = dict(full), [(0.0, sum(full.values()), 0)]
    for moment, name, pods in changes:
        serving[name] = pods
        points.append((max(moment - started, 0), sum(serving.values()), list(serving.values()).count(0)))
    return points


def cost(lab, cluster):
    """The CPU seconds of `node_drain` with all of Ansible, and the peak of their memory together, in MB."""
    with seeded(lab, cluster):
        run, peaks, ended = racers.start_node_drain(lab), [0], threading.Event()

        def sample():
            while not ended.wait(0.5):
                peaks.append(sum(map(_proportional_kilobytes, processes_of(run.home))))

        threading.Thread(target=sample, daemon=True).start()
        _, status, usage = os.wait4(run.process.pid, 0)
        ended.set()
        assert status == 0, run.output
        assert lab.referee.dark() == []
        return usage.ru_utime + usage.ru_stime, max(peaks) / 1000


def _proportional_kilobytes(process):
    try:
        return int(re.search(r"Pss: +(\d+)", (process / "smaps_rollup").read_text())[1])
    except (OSError, TypeError):  # It has just ended.
        return 0
