"""A kubeconfig means what it means to kubectl: each form is given to both, and the server says who has called."""

import base64
import datetime
import json
import shutil
import subprocess

import pytest
import yaml
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube import connection
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.client import KubeClient
from ansible_collections.bluegreen.nodepool.plugins.module_utils._run import Run
from lab import runs
from lab.pki import Authority
from lab.proxy import FaultProxy
from lab.tunnels import Tunnel

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
LOGIN = ("ops@shop", "p@ss:wörd/#0123456789")


class Both:
    def __init__(self, lab, directory):
        self.lab, self.path = lab, directory / "kubeconfig"

    def write(self, cluster=(), user=()):
        config = yaml.safe_load(self.lab.kubeconfig.read_text())
        config["clusters"][0]["cluster"].update(cluster)
        config["users"][0]["user"].update(user)
        self.path.write_text(yaml.safe_dump(config))
        return self

    def client(self, **options):
        options["kubeconfig"] = str(self.path)
        return KubeClient(connection.connection_from(options, set(), str(self.path.parent)), Run())

    def ours(self, **options):
        return self.client(**options).ask(REVIEWS, {})["status"]["userInfo"]

    def kubectls(self, *flags, **env):
        """None if kubectl fails."""
        command = [self.lab.bin / "kubectl", f"--kubeconfig={self.path}", *flags, "auth", "whoami", "--output=json"]
        env |= runs.environment(self.path.parent)
        ended = subprocess.run(command, env=env, capture_output=True, stdin=subprocess.DEVNULL)
        return None if ended.returncode else json.loads(ended.stdout)["status"]["userInfo"]

    def agree(self):
        identity = self.ours()
        assert identity == self.kubectls()
        return identity

    def refuse(self, message):
        with pytest.raises(InputError, match=message) as raised:
            self.ours()
        assert self.kubectls() is None
        return str(raised.value)


@pytest.fixture
def both(lab, tmp_path):
    return Both(lab, tmp_path)


def trusting(authority):
    return {"certificate-authority-data": base64.b64encode(authority.cert_file.read_bytes()).decode()}


def test_impersonation(both):
    extra = {"example.com/reason": ["noon", "ticket 7"], "scope": ["pools"]}
    both.write(user={"as": "zoë", "as-uid": "7", "as-groups": ["ops", "on call"], "as-user-extra": extra})

    groups = ["ops", "on call", "system:authenticated"]
    assert both.agree() == {"username": "zoë", "uid": "7", "groups": groups, "extra": extra}
    assert both.ours(impersonate_user="bob") == both.kubectls("--as=bob")
    assert both.ours(impersonate_groups=["dev"]) == both.kubectls("--as-group=dev")
    assert both.write(user={"as": "", "as-groups": None, "as-user-extra": {}}).agree()["username"] == "product"
    both.write(user={"as-groups": ["ops"]}).refuse("only with a user")
    for wrong in ({"as-groups": "ops"}, {"as-user-extra": {"scope": "pools"}}, {"as": "bob\nX-Other: 1"}):
        both.write(user={"as": "bob", **wrong}).refuse("Cannot tell whom to impersonate")


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
@pytest.mark.parametrize("login", [None, LOGIN], ids=["open", "password"])
def test_a_proxy_is_used_and_looks_up_the_name(lab, both, monkeypatch, scheme, login):
    monkeypatch.setenv("no_proxy", "*")  # It is about the environment's proxy alone.
    with Tunnel(lab, scheme, login) as tunnel:
        both.write({"proxy-url": tunnel.url, "server": f"https://localhost:{lab.processes.free_port()}"})

        assert both.ours() == both.kubectls(no_proxy="*") is not None
        assert set(tunnel.asked) == {"localhost"}


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_proxy_that_refuses_or_is_misspelt_is_named_and_never_bypassed(lab, both, scheme):
    with Tunnel(lab, scheme, LOGIN) as tunnel:
        refused = both.write({"proxy-url": tunnel.url.replace("0123456789", "expired")})
        assert "expired" not in refused.refuse(f"through the proxy {scheme}h?://127.0.0.1.*(?i:authentication)")
        unescaped = both.write({"proxy-url": tunnel.url.replace("%2F", "/")})
        assert "0123456789" not in unescaped.refuse("is not a URL of the form")


def test_the_environments_proxy_is_not_for_loopback(lab, both, monkeypatch):
    with Tunnel(lab, "http") as tunnel:
        monkeypatch.setenv("https_proxy", tunnel.url)
        monkeypatch.setenv("no_proxy", "elsewhere.test")

        assert both.write().ours() == both.kubectls(https_proxy=tunnel.url)
        assert tunnel.asked == []


def test_certificates(lab, both, tmp_path):
    def authority(name, **options):
        (tmp_path / name).mkdir()
        return Authority(tmp_path / name, **options)

    root = authority("root")
    intermediate, sibling = authority("intermediate", parent=root), authority("sibling", parent=root)
    for issuer in (intermediate, authority("old", key_identifiers=False)):
        with FaultProxy(lab, issuer, "api.test"):
            named = {"tls-server-name": "api.test"}
            assert both.write(trusting(issuer) | named).agree()["username"] == "product"
            both.write(trusting(sibling) | named).refuse("certificate verify failed")
            both.write(trusting(issuer)).refuse("mismatch")
    both.write({"certificate-authority-data": "bm90IFBFTQ=="}).refuse("Cannot use the CA certificate")
    assert both.write({"certificate-authority-data": "", "insecure-skip-tls-verify": True}).agree()

    certificate, key = map(str, lab.control_plane.authority.issue("dana"))
    user = {"token": "", "client-certificate-data": "", "client-certificate": certificate, "client-key": key}
    assert both.write(user=user).agree()["username"] == "dana"
    both.write(user=user | {"client-key": str(root.key_file)}).refuse("Cannot use the client certificate")


def test_no_credential_is_sent_without_tls(lab, both):
    assert both.write({"server": lab.url.replace("https", "http")}).client().authorization() is None


def test_a_short_lived_tokens_plugin_runs_now_and_then(lab, both, tmp_path, monkeypatch):
    version, runs_file, answer = "client.authentication.k8s.io/v1", tmp_path / "runs", tmp_path / "answer"
    expiry = f"{datetime.datetime.now(datetime.UTC) + datetime.timedelta(minutes=5):%FT%TZ}"

    def hand_out(user):
        status = {"token": lab.tokens[user], "expirationTimestamp": expiry}
        answer.write_text(json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status}))

    def ask():
        return client.ask(REVIEWS, {})["status"]["userInfo"]["username"]

    script = ["-c", 'echo >> "$0"; cat "$1"', str(runs_file), str(answer)]
    plugin = {"apiVersion": version, "command": shutil.which("sh"), "args": script, "interactiveMode": "Never"}
    clock = type("Clock", (), {"now": 0.0, "monotonic": lambda: clock.now})
    monkeypatch.setattr(connection, "time", clock)
    hand_out("alice")
    client = both.write(user={"token": None, "exec": plugin}).client()

    assert {ask() for _ in range(20)} == {"alice"}
    assert runs_file.read_text() == "\n"
    hand_out("bob")
    clock.now += 31
    assert {ask() for _ in range(20)} == {"bob"}
    assert runs_file.read_text() == "\n\n"


def test_a_playbook_goes_through_socks_as_another_user_and_shows_no_password(lab, both, ovh, tmp_path):
    ovh.seed_pool("small", 1)
    (tmp_path / "socks.py").write_text("raise ImportError('not installed')")
    with Tunnel(lab, "socks5", LOGIN) as tunnel:
        both.write({"proxy-url": tunnel.url}, {"as": "alice"})
        task = [{"bluegreen.nodepool.cluster_info": {"kubeconfig": str(both.path)}}]

        run = lab.tasks(task, "-vvv").failed()
        lacking = lab.tasks(task, env={"PYTHONPATH": tmp_path}).failed()

    assert 'User "alice" cannot list' in run.result["msg"]
    assert tunnel.asked and "0123456789" not in run.output
    assert "required Python library (PySocks)" in lacking.result["msg"]
