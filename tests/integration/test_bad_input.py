"""Bad input gets one clear message and no write. Each case is an inventory host, so that one run tries them all."""

import base64
import json
import sys
from pathlib import Path

import pytest
import yaml
from lab.manifests import deployment
from lab.runs import ROOT

EXPIRED = "expired-token-0123456789"


def kubeconfig_of(lab):
    return yaml.safe_load(lab.kubeconfig.read_text())


def with_user(lab, user):
    config = kubeconfig_of(lab)
    config["users"][0]["user"] = user
    return config


def saved(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str) else yaml.safe_dump(content)
    path.write_bytes(text.encode(encoding))
    return str(path)


def last_results(run):
    phases = (event for event in run.events if event["task"].endswith("Phase plan"))
    return {event["host"]: event["result"] for event in phases}


def run_cases(lab, base, cases, *args, **options):
    hosts = {
        name: {key: value for key, value in (base | case).items() if value is not None} for name, case in cases.items()
    }
    return lab.playbook(
        "migrate-pool.yml", None, "--forks=4", *args, inventory={"clusters": {"hosts": hosts}}, **options
    )


def test_each_mistake_is_named_before_any_write(lab, ovh, tmp_path):
    ovh.seed_pool("small", 1)
    lab.apply(deployment("web"))
    ovh.seed_pool("medium", 1, "b3-16")
    away = kubeconfig_of(lab)
    away["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{lab.processes.free_port()}"
    failing_plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "no-such-login-plugin"}
    encoded = base64.b64encode(lab.kubeconfig.read_bytes()).decode()
    cases = {
        "Did you mean ovh?": {"nodepool_provider": "ovhh"},
        "nodepool_provider is not set": {"nodepool_provider": None},
        "nodepool_green is not set": {"nodepool_green": ""},
        "Did you mean nodepool_machine_type?": {"nodepool_machine_typ": "b3-32"},
        "Blue and green are both 'small'": {"nodepool_green": "small"},
        "There is no pool 'smal'. Did you mean small?": {"nodepool_blue": "smal"},
        "not a legal OVHcloud pool name": {"nodepool_green": "Large_pool; rm -rf"},
        "its flavor is b3-16, not b3-32": {"nodepool_green": "medium"},
        "nodepool_soak is 'an hour', which is not a duration": {"nodepool_soak": "an hour"},
        "advises at most 100 on its Free plan": {"nodepool_size": "100"},
        "The command ./synced for default/* is not an executable file": {
            "nodepool_workloads": [{"match": "default/*", "ready_check": "./synced"}]
        },
        "No such file or directory": {"nodepool_kubeconfig": str(tmp_path / "absent")},
        "is not valid YAML at line": {"nodepool_kubeconfig": saved(tmp_path / "cut", f"users: [{{token: '{EXPIRED}")},
        "has no context 'staging'": {"nodepool_context": "staging"},
        "has expired or is wrong": {"nodepool_kubeconfig": with_user(lab, {"token": EXPIRED})},
        "gave no credential": {
            "nodepool_kubeconfig": saved(tmp_path / "exec", with_user(lab, {"exec": failing_plugin}))
        },
        "Cannot reach the Kubernetes API": {"nodepool_kubeconfig": saved(tmp_path / "away", away)},
        "nodepool_kubeconfig is empty": {"nodepool_kubeconfig": " "},
        "nodepool_context is empty": {"nodepool_context": "{{ '' }}"},
        "nodepool_host is empty": {"nodepool_host": ""},
        "name of nodepool_kops is empty": {"nodepool_provider": "kops", "nodepool_kops": "{name: '', state: s}"},
        "If it is in base64": {"nodepool_kubeconfig": encoded},
        "holds a space, a line break": {"nodepool_kubeconfig": with_user(lab, {"token": f"{EXPIRED}\nmore"})},
        "unable to convert to bool": {"nodepool_manage_pools": "perhaps", "nodepool_kubeconfig": kubeconfig_of(lab)},
    }
    lab.audit.mark()

    hosts = {f"case{index}": case for index, case in enumerate(cases.values())}
    run = run_cases(lab, lab.variables() | ovh.migration(), hosts, "-vvv").failed()

    results = last_results(run)
    for host, expected in zip(hosts, cases, strict=True):
        assert expected in results[host]["msg"]
        assert run.recap[host]["failed"] == 1
    assert lab.audit.writes() == []
    for forbidden in ("Traceback", "Unexpected", EXPIRED, lab.tokens["product"], encoded[-60:]):
        assert forbidden not in run.output


def test_another_kind_of_cluster_a_missing_library_and_an_empty_inventory(lab, tmp_path):
    variables = {"nodepool_provider": "ovh", "nodepool_blue": "small", "nodepool_green": "large"}
    saved(tmp_path / "kubernetes/__init__.py", "raise ImportError('not installed')")

    assert "has no NodePool resource" in lab.playbook("migrate-pool.yml", variables).failed().result["msg"]

    lacking = lab.playbook("migrate-pool.yml", variables, env={"PYTHONPATH": tmp_path}).failed()
    assert "required Python library (kubernetes)" in lacking.result["msg"]
    assert "Traceback" not in lacking.output

    empty = lab.playbook("migrate-pool.yml", inventory={"kubernetes": {"hosts": {"shop": variables}}}).failed()
    assert "No inventory host matches clusters" in empty.result["msg"]
    inventory = {"clusters": {"hosts": {"shop": variables}}, "web": {"hosts": {"web1": {}}}}
    for typed, message in {
        "--limit=web1": "No inventory host matches clusters within the limit web1",
        "--limit=": "--limit is empty",
        "-enodepool_hosts=": "nodepool_hosts is empty",
    }.items():
        assert message in lab.playbook("migrate-pool.yml", None, typed, inventory=inventory).failed().result["msg"]
    assert lab.audit.writes() == []


@pytest.mark.parametrize(("value", "args", "rc"), [("ture", [], 2), (True, ["--limit=shop"], 0), ("no", [], 0)])
def test_any_cluster_may_require_a_limit(lab, value, args, rc):
    inventory = {"clusters": {"hosts": {"test": {}, "shop": {"nodepool_require_limit": value}}}}
    run = lab.playbook("playbooks/require_hosts.yml", None, *args, inventory=inventory)

    assert (run.rc, "has no limit" in run.text) == (rc, bool(rc)), run


def test_inventories_and_kubeconfigs_as_people_save_them(lab, ovh, tmp_path):
    ovh.seed_pool("small", 1)
    config, token = kubeconfig_of(lab), lab.tokens["product"]
    api_version = "client.authentication.k8s.io/v1"
    credential = {"apiVersion": api_version, "kind": "ExecCredential", "status": {"token": token}}
    plugin = Path(saved(tmp_path / "my kube/login", f"#!{sys.executable}\nprint({json.dumps(credential)!r})\n"))
    plugin.chmod(0o755)
    saved(tmp_path / "my kube/exec", with_user(lab, {"exec": {"apiVersion": api_version, "command": "./login"}}))
    saved(tmp_path / ".kube/windows", yaml.safe_dump(config).replace("\n", "\r\n"), "utf-8-sig")
    certificate, key = (
        path.read_bytes() for path in lab.control_plane.authority.issue("ops", groups=["system:masters"])
    )
    key_data = base64.b64encode(key).decode()
    with_key = {"client-certificate-data": base64.b64encode(certificate).decode(), "client-key-data": key_data}
    saved(tmp_path / "key.json", json.dumps(with_user(lab, with_key)))
    split = [
        saved(tmp_path / part, {key: config[key] for key in keys})
        for part, keys in {"a": ["users"], "b": ["clusters", "contexts", "current-context"]}.items()
    ]
    inventory = f"""\
[clusters]
windows nodepool_kubeconfig=~/.kube/windows
plugin nodepool_kubeconfig="{tmp_path}/my kube/exec"
certificate nodepool_kubeconfig={tmp_path}/key.json
merged

[clusters:vars]
nodepool_provider=OVH
nodepool_blue=small
nodepool_green=large
nodepool_size=2
nodepool_soak=90
nodepool_allow=downtime:shop/db, interrupt
nodepool_manage_pools=true
nodepool_stop_after=Plan
"""
    path = saved(tmp_path / "hosts.ini", inventory.replace("\n", "\r\n"))
    environment = {"HOME": tmp_path, "KUBECONFIG": ":".join(split)}

    run = lab.playbook("migrate-pool.yml", None, "-vvv", inventory=Path(path), env=environment).succeeded()

    for host in ("windows", "plugin", "certificate", "merged"):
        assert not last_results(run)[host]["plan"]["blocked"]
    assert token not in run.output
    assert key_data[:60] not in run.output
    assert not [
        file for file in (run.home / ".ansible").rglob("*") if file.is_file() and b"PRIVATE KEY" in file.read_bytes()
    ]


def test_relative_paths_count_from_where_the_playbook_is_run(lab, ovh, tmp_path):
    ovh.seed_pool("small", 1)
    saved(tmp_path / "kubeconfig", kubeconfig_of(lab))
    variables = ovh.migration() | {"nodepool_kubeconfig": "kubeconfig", "nodepool_report_dir": "reports"}
    env = {"ANSIBLE_CONFIG": ROOT / "ansible.cfg"}

    lab.playbook("bluegreen.nodepool.migrate_pool", variables, "--check", cwd=tmp_path, env=env).succeeded()

    assert (tmp_path / "reports/lab.html").exists()


def test_blank_is_not_everything(lab, ovh):
    ovh.seed_pool("small", 1)
    maintain = {"use_variables": True, "revision": "1", "tasks": "patch_and_reboot"}
    cases = [
        ("nodepool_nodes", "node_maintenance", maintain, {"nodepool_nodes": []}),
        ("nodepool_selector", "node_maintenance", maintain, {"nodepool_selector": None}),
        ("nodepool_pool", "node_maintenance", maintain, {"nodepool_pool": ""}),
        ("nodes", "node_maintenance", maintain | {"nodes": [" "]}, {}),
        ("kubeconfig", "node_drain", {"kubeconfig": "", "selector": "a"}, {}),
        ("like", "node_pool", {"provider": "ovh", "name": "new", "like": ""}, {}),
        ("like of an entry of pools", "pool_convergence", {"pools": [{"name": "new", "like": ""}]}, {}),
        ("group of the pool's spec", "node_pool", {"provider": "kubeadm", "name": "new", "spec": {"group": ""}}, {}),
    ]
    tasks = [
        {f"bluegreen.nodepool.{module}": options, "vars": variables, "ignore_errors": True}
        for _, module, options, variables in cases
    ]
    tasks.append({"bluegreen.nodepool.node_maintenance": maintain, "check_mode": True})
    lab.audit.mark()

    *refusals, plan = lab.tasks(tasks).succeeded().results

    assert [result["msg"].partition(" is empty.")[0] for result in refusals] == [case[0] for case in cases]
    assert len(plan["planned_machines"]) == 1
    assert lab.audit.writes() == []


def test_omit_is_unset_and_a_variable_that_does_not_narrow_is_never_silent(lab, ovh):
    ovh.seed_pool("small", 1)
    omit = "{{ nothing | default(omit) }}"
    omitted = {f"nodepool_{name}": omit for name in ("context", "size", "hooks", "nodes", "wave_size", "report_dir")}
    variables = ovh.migration() | omitted | {"nodepool_green_spec": {"antiAffinity": omit}}
    variables["nodepool_ovh"] = {"plan": omit}
    lab.audit.mark()

    warned = lab.playbook("migrate-pool.yml", variables | {"nodepool_selector": "team=a"}, "--check").succeeded()
    assert "migrate_pool is not narrowed by nodepool_selector: it replaces the whole pool" in warned.text

    lab.playbook("scale-pool.yml", variables | {"nodepool_pool": "small", "nodepool_size": 2}, "--check").succeeded()

    for playbook, typed in {
        "migrate-pool.yml": "nodepool_selector=team=a",
        "maintain-nodes.yml": "nodepool_pools=gpu",
        "scale-pool.yml": "nodepool_approved_by=ana",
        "fleet-status.yml": "nodepool_pool=small",
    }.items():
        refused = lab.playbook(playbook, variables, "-e", typed).failed()
        assert f"is not narrowed by {typed.partition('=')[0]}:" in refused.text

    held = lab.playbook("hold-pool.yml", variables, "-e", "nodepool_selector=team=a nodepool_blue= nodepool_green=")
    assert "hold_pool is not narrowed by nodepool_selector" in held.succeeded().text
    assert lab.audit.writes() == []


def test_hooks_that_cannot_be_read_fail_their_cluster_alone(lab, ovh):
    ovh.seed_pool("small", 1)
    hosts = {"bad": {"nodepool_hooks": "{{ 1 / 0 }}"}, "good": {}}
    inventory = {"clusters": {"hosts": hosts, "vars": lab.variables() | ovh.migration()}}

    run = lab.playbook("migrate-pool.yml", None, "--check", inventory=inventory).failed()

    assert {host: counts["failed"] > 0 for host, counts in run.recap.items()} == {"bad": True, "good": False}
    assert "good plan Nothing blocks it" in run.text


@pytest.mark.feature
def test_a_report_tells_of_a_run_that_was_refused(lab, ovh, tmp_path):
    ovh.seed_pool("small", 1)
    variables = ovh.migration() | {"nodepool_report_dir": str(tmp_path)}
    lab.playbook("migrate-pool.yml", variables, "--check").succeeded()

    # Refused by the action plugin, by the argument spec, and by the module.
    for name, cause in {"sise": "not a variable", "canary": "convert to bool", "soak": "not a duration"}.items():
        lab.playbook("migrate-pool.yml", variables | {f"nodepool_{name}": "perhaps"}).failed()

        report = json.loads((tmp_path / "lab.json").read_text())
        assert (report["state"], report["earlier"]["state"]) == ("invalid", "planned")
        assert cause in report["failure"] and cause in (tmp_path / "lab.html").read_text()
