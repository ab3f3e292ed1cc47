"""Pages stay under 5 MB, and say what they leave out."""

import re

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._migration.report_page import page
from ansible_collections.bluegreen.nodepool.plugins.plugin_utils._tables import run_table
from ansible_collections.bluegreen.nodepool.plugins.plugin_utils._waves import Member, State
from lab.browser import CHROMIUM, browser

LIMIT = 5_000_000
CODES = ("downtime", "resources", "local_data")
BLOCKER = r"blocker-\d+"


def finding(verdict, index, cause):
    subject = f"Deployment shop/{'blocker' if verdict == 'blocked' else 'warning'}-{index}"
    fields = {"code": CODES[index % 3], "subject": subject, "cause": cause, "remedy": "Add nodes."}
    return {"verdict": verdict, **fields, "command": f"kubectl patch app-{index}" if index % 9 == 2 else None}


def report(blockers, workloads=30_000, nodes=5000, cause="It has nowhere to go.", text=""):
    """`text` joins every text but the findings'."""
    shares = [{"workload": f"Deployment shop/{text}{i}", "pods": 1, "cpu": 200, "memory": 2**29} for i in range(60)]
    loads = [
        {"name": f"node-{index}{text}", "role": "leaving", "cpu": 16_000, "memory": 2**36, "workloads": shares}
        for index in range(nodes)
    ]
    move = {"kind": "Deployment", "namespace": "shop", "pods": 5, "how": "successor first", "why": text, "fit": "fits"}
    findings = [finding("blocked", index, cause.format(index)) for index in range(blockers)]
    findings += [finding("warning", index, f"Cause {index}.") for index in range(workloads)]
    plan = {"blocked": bool(blockers), "findings": findings, "usage": {}}
    plan["allow"] = [f"downtime:shop/app-{index}" for index in range(blockers)]
    plan["workloads"] = [move | {"name": f"app-{index}"} for index in range(workloads)]
    plan["difference"] = [{"field": f"field{text}", "blue": 1, "green": 2}] * (nodes if text else 1)
    steady = [[second, 5 - second % 2] for second in range(1000 if workloads < 1000 else 20)]
    timeline = {f"Deployment shop/app-{index}": steady for index in range(workloads)}
    timeline[f"Deployment shop/app-{workloads - 1}"] = [[0, 1], [5, 0], [9, 1]]
    names = {key: key + text for key in ("cluster", "blue", "green", "state", "written")}
    nodes = {"before": loads, "after": loads, "observed": True}
    return names | {"failure": text, "summary": None, "plan": plan, "nodes": nodes, "timeline": timeline}


def left_out(text, what):
    found = re.search(rf"No room on this page for ([\d,]+) of the (?:[\d,]+ )?{what}", text)
    return int(found[1].replace(",", "")) if found else 0


def test_a_small_page_leaves_nothing_out():
    text = page(report(120, workloads=20, nodes=10))

    assert len(set(re.findall(BLOCKER, text))) == 120
    assert "JSON" not in text


def test_at_kubernetes_limits_every_workloads_blocker_is_named():
    text = page(report(30_000))

    assert len(text.encode()) < LIMIT
    assert len(set(re.findall(BLOCKER, text))) == 30_000
    assert len(re.findall(r"warning-\d+", text)) + left_out(text, "warnings") == 30_000
    assert text.count('class="node ') / 2 + left_out(text, "nodes") == 5000
    assert text.count("<svg") + left_out(text, "workloads") == 30_000
    assert re.search(r"Deployment shop/app-(\d+)", text)[1] == "29999"  # the one that went dark
    assert "nodepool_allow" not in text
    assert "30,000 consents" in text


def test_blockers_that_do_not_fit_are_counted_by_code_before_any_is_shown():
    text = page(report(6000, workloads=500, cause="Cause {}" + "<" * 300))

    note = re.search(r"of the blockers: (.*?)\. The JSON", text)
    assert len(text.encode()) < LIMIT
    assert len(set(re.findall(BLOCKER, text))) + left_out(text, "blockers") == 6000
    assert sum(int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", note[1])) == left_out(
        text, "blockers"
    )
    assert note.start() < text.index("blocker-")


def test_long_texts_are_cut_and_say_so():
    data = report(500, workloads=200, nodes=20, cause="{}" + '"' * 30_000, text='"' * 25_000)
    data["failure"] = '"' * 1_000_000
    data["earlier"] = dict.fromkeys(("state", "written", "failure"), data["failure"])
    data["plan"]["blocked"] = False

    text = page(data)

    assert len(text.encode()) < LIMIT
    assert "980,000 more characters are in the JSON file" in text


def fleet_page():
    members = [Member(f"cluster-{index}", State.DONE, todo=["replace web " * 50]) for index in range(5000)]
    members += [Member(f"failed-{index}", State.FAILED, detail="It broke.\n" * 3000) for index in range(300)]
    return run_table("converge", members).page("now", {})


def test_a_fleets_page_gives_its_room_to_the_failed():
    text = fleet_page()

    assert len(text.encode()) < LIMIT
    assert len(re.findall(r"<p>failed-\d+", text)) == 300
    assert len(re.findall(r"<p>cluster-\d+", text)) + left_out(text, "clusters") == 5000
    assert text.count("<pre>") + left_out(text, "failures") == 300


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="needs Debian's package chromium")
def test_a_browser_shows_every_blocker_or_its_count_and_loads_nothing(tmp_path):
    script = "<script>document.title = 'ran'</script><img src='http://127.0.0.1:9/'>"
    pages = {"report": page(report(90_000, cause=f"It has {script}.")), "fleet": fleet_page()}
    with browser(tmp_path / "profile") as chromium:
        for name, text in pages.items():
            (path := tmp_path / f"{name}.html").write_text(text)

            requests, complaints = chromium.open(path)

            chromium.screenshot(path.with_suffix(".png"))
            pages[name] = chromium.value("document.body.innerText")
            assert (requests, complaints) == ([path.as_uri()], [])
            assert chromium.value("document.documentElement.scrollWidth <= innerWidth")
            assert chromium.value("document.querySelector('.cut').getBoundingClientRect().bottom < innerHeight")
            assert chromium.value("getComputedStyle(document.querySelector('.cut')).color") == "rgb(179, 38, 30)"
    assert script in pages["report"]
    assert "Blocked: 90000 blockers" in pages["report"]
    assert len(set(re.findall(BLOCKER, pages["report"]))) + left_out(pages["report"], "blockers") == 90_000
    assert len(set(re.findall(r"failed-\d+", pages["fleet"]))) == 300
