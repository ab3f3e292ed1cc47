"""A marker in every secret option of every module shows nowhere."""

import base64
import json

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._options.modules import SPECS
from ansible_collections.bluegreen.nodepool.plugins.module_utils._secrets import SECRETS
from chaos import state
from lab.manifests import deployment
from lab.standins import stand_in

MARKER = "planted0marker"
# The modules' system log, as a file.
SYSLOG = """
import syslog
syslog.syslog = lambda priority, text: open({path!r}, "a").write(text + "\\n")
"""
URL = f"https://user:{MARKER}@127.0.0.1:1/x?token={MARKER}"
ENCODED = base64.b64encode(f"users: [{{user: {{token: {MARKER}}}}}]".encode() * 4).decode()
VALUES = {
    "_url": URL,
    "_values": {"anything": f"{MARKER}\n{MARKER}"},
    "_unless_name": {"auth": {"auth_url": "https://127.0.0.1:1", "password": MARKER}},
    "_unless_path": ENCODED,
}
NEEDED = {"name": "large", "blue": "small", "green": "large", "pool": "small", "revision": "1", "selector": "a"}
NEEDED |= {"tasks": "patch_and_reboot"}


def plant(options, path, value):
    key, _, rest = path.partition(".")
    if rest.startswith("*."):
        plant(options.setdefault(key, [{} if key == "notify" else {"name": "large"}])[0], rest[2:], value)
    elif rest:
        plant(options.setdefault(key, {}), rest, value)
    else:
        options[key] = value


def marked(spec):
    options = {name: value for name, value in NEEDED.items() if name in spec}
    for path, hide in SECRETS.items():
        if path.partition(".")[0] in spec:
            plant(options, path, VALUES.get(hide.__name__, f"{MARKER}\n{MARKER}"))
    return options


def logged_in(directory):
    (directory / "sitecustomize.py").write_text(SYSLOG.format(path=str(directory / "syslog")))
    (directory / "syslog").touch()
    return {"PYTHONPATH": directory}


def assert_no_marker(*texts):
    for text in texts:
        assert [line for line in text.splitlines() if MARKER in line or ENCODED[:40] in line] == []


def no_log_paths(spec, prefix=""):
    for name, option in spec.items():
        if option.get("no_log"):
            yield prefix + name
        yield from no_log_paths(option.get("options", {}), f"{prefix}{name}{'.*' if option.get('elements') else ''}.")


@pytest.mark.parametrize("is_packed", [False, True], ids=["in a fork", "packed by Ansible"])
def test_no_module_shows_or_logs_a_secret_option(lab, tmp_path, is_packed):
    specs = {module: spec for module, spec in SPECS.items() if "kubeconfig" in spec}
    assert {path.removeprefix("migration.") for spec in specs.values() for path in no_log_paths(spec)} <= SECRETS.keys()
    calls = [(module, marked(spec)) for module, spec in specs.items()]
    calls += [
        (module, {"migration": marked(specs[module]["migration"]["options"]), "kubeconfig": ENCODED})
        for module in ("node_pool", "node_drain")
    ]
    # Refused by the argument spec; then failures that quote the kubeconfig, the proxy and the server.
    calls.append(("migration", marked(SPECS["migration"]) | {"canary": "perhaps"}))
    calls += [("cluster_info", options) for options in ({"kubeconfig": ENCODED}, {"proxy": URL}, {"host": URL})]
    calls = calls[-5:] if is_packed else calls  # Each takes seconds then, and all modules share that edge.
    # Through variables, since Ansible quotes the source of a task that fails.
    tasks = [
        {f"bluegreen.nodepool.{module}": {name: f"{{{{ given[{index}].{name} }}}}" for name in options}}
        for index, (module, options) in enumerate(calls)
    ]
    block, given = {"block": tasks, "ignore_errors": True}, [options for _, options in calls]
    block["environment"] = {"PYTHONUTF8": "1"} if is_packed else {}  # Only a new process can heed that.

    run = lab.tasks([block], "-vvv", "--diff", variables={"given": given}, env=logged_in(tmp_path)).succeeded()

    syslog = (tmp_path / "syslog").read_text()
    assert syslog.count("Invoked with") == (len(calls) - 1) * is_packed  # Ansible logs no call that the spec refuses.
    assert_no_marker(run.output, json.dumps(run.results), syslog)


def test_gke_metadata_is_never_shown_or_stored_and_still_reaches_green(lab, tmp_path):
    with stand_in("gke", lab) as gke:
        inherited, added = {"ssh-keys": f"{MARKER} of blue"}, {"licence": f"{MARKER}\nof green"}
        gke.seed_pool("small", 1, config={"metadata": inherited})
        lab.apply(deployment("web"))
        pools = [{"name": "small", "spec": {"config": {"metadata": added}}}]
        variables = {"nodepool_pools": pools, "nodepool_report_dir": str(tmp_path), "nodepool_stop_after": "provision"}
        variables["nodepool_gates"] = [{"name": "g", "url": URL}]
        runs = []

        def start(playbook, *args):
            runs.append(lab.start_playbook(playbook, variables, "-vvv", "--diff", *args, env=logged_in(tmp_path)))
            return runs[-1]

        # The first run ends with a record and no green.
        usual = gke.intercept_write
        gke.intercept_write = lambda *write: runs[0].kill()
        start("converge-pools.yml").failed()
        gke.intercept_write = usual
        [record] = state.records(lab)
        assert list(gke.pools()) == ["small"]
        lab.api.delete("leases", "bluegreen-nodepool", "kube-system")

        start("converge-pools.yml").succeeded()

        assert "config.metadata.licence" in runs[-1].output
        assert gke.body(record["green"])["config"]["metadata"].items() >= (inherited | added).items()
        drift = gke.pool_task(record["green"], spec={"config": {"metadata": {"licence": "{{ anew }}"}}})
        runs.append(lab.tasks([drift], "-vvv", "--diff", variables={"anew": f"{MARKER} anew"}).failed())
        assert "cannot be changed in place: its config.metadata.licence" in runs[-1].result["msg"]

    files = [path.read_text() for path in (tmp_path / "syslog", *tmp_path.glob("*.json"), *tmp_path.glob("*.html"))]
    stored = json.dumps(lab.api.list("configmaps", "kube-system"))
    assert_no_marker(stored, *files, *(run.output + json.dumps(run.results) for run in runs))
