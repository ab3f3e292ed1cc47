"""Gates, against a server on loopback."""

import json

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._health import gates
from ansible_collections.bluegreen.nodepool.plugins.module_utils._options.modules import SPECS
from lab import wait_for
from lab.gate_source import GateSource

DEFAULTS = {name: option.get("default") for name, option in SPECS["migration"]["gates"]["options"].items()}


@pytest.fixture
def source(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with GateSource() as server:
        yield server


def gate(url, secrets=None, **options):
    return gates.Gate.parse(DEFAULTS | {"name": "g", "url": url} | options, set() if secrets is None else secrets)


@pytest.mark.parametrize(
    ("values", "problem", "has_data"),
    [
        ([1, 5], "", True),
        ([2, 5.5], "reads 5.5, above its maximum of 5", True),
        ([0.5, 2], "reads 0.5, below its minimum of 1", True),
        (["+Inf"], "reads inf, above its maximum of 5", True),
        ([], "has no data", False),
        ([2, "NaN"], "has no data", False),
    ],
)
def test_every_series_must_be_within_the_limits(source, values, problem, has_data):
    source.values = values
    query = 'sum(up{job="a&b"}) + 1'
    assert gate(source.url, query=query, min=1, max=5).read() == gates.Reading(problem, has_data)
    assert source.queries == [query]


def answer(kind, result):
    return json.dumps({"status": "success", "data": {"resultType": kind, "result": result}})


@pytest.mark.parametrize(
    ("status", "text", "problem"),
    [
        (200, answer("scalar", [0, "0"]), ""),
        (200, answer("matrix", [{"values": [[0, "0"]]}]), "gets no instant vector (status 200)"),
        (400, '{"status": "error", "error": "parse error"}', "gets the error parse error"),
        (502, "<html>Bad gateway</html>", "gets no instant vector (status 502)"),
        (200, "[" * 100_000, "gets no instant vector (status 200)"),
    ],
    ids=["scalar", "range", "bad query", "a proxy's page", "deep nesting"],
)
def test_other_answers_of_prometheus(source, status, text, problem):
    source.reply = status, text
    assert gate(source.url, query="up", max=0).read() == gates.Reading(problem, has_data=not problem)


def test_a_page(source):
    assert gate(source.url, contains="fine", headers={"Authorization": "Bearer x\n"}).read().problem == ""
    assert source.authorization == "Bearer x"
    assert gate(source.url, contains="great").read().problem == "gets a reply without 'great'"
    source.reply = 503, ""
    assert gate(source.url).read().problem == "gets status 503"
    assert gate(source.url, status=[503]).read().problem == ""


def test_a_source_that_is_gone_has_no_data_and_its_password_stays_secret():
    with GateSource() as source:
        secrets = set()
        gone = gate(source.url.replace("//", "//me:hunter2@"), secrets)
    assert not gone.read().has_data
    assert secrets == {"hunter2"}
    [problem] = gates.failing_now([gone])
    assert problem.startswith("gate g gets no answer")
    assert "hunter2" not in problem


def test_only_headers_that_may_be_credentials_stay_secret():
    public = {"Host": "shop.example.com", "X-Scope-OrgID": "production", "X-Debug": 1, "X-Token": ""}
    private = {"Authorization": "Bearer abc", "X-Api-Key": "k1", "X-Own": "12345678"}
    secrets = {str(value) for value in (public | private).values()}  # as Ansible hands them over

    gates.parse_gates([gate("http://127.0.0.1", headers=public | private).options], secrets)

    assert secrets == {"Bearer abc", "abc", "k1", "12345678"}


def test_neither_an_unread_gate_nor_an_old_pass_passes(source, monkeypatch):
    source.open.clear()
    reader = gates.GateReader([gate(source.url, interval="0.2s")], lambda: None)
    assert not reader.latest()[0][1].has_data
    source.open.set()
    wait_for(lambda: not reader.latest()[0][1].problem, "a pass")

    source.open.clear()
    monkeypatch.setattr(gates, "STALE_AFTER", 0)
    wait_for(lambda: reader.latest()[0][1].problem == "gets no complete answer", "the pass to go stale", 8)
    reader.close()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"url": "file:///etc/passwd"}, "not an http or https address"),
        ({"url": "http://[::1"}, "not an http or https address"),
        ({"query": "up"}, "both a query and a min or max"),
        ({"max": 1}, "both a query and a min or max"),
        ({"query": "up", "min": 2, "max": 1}, "could never pass"),
        ({"headers": {"A": "one\ntwo"}}, "not one line"),
        ({"grace": "soon"}, "grace of gate 'g'"),
    ],
)
def test_bad_gates_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        gate(**{"url": "http://127.0.0.1", **options})


def test_only_a_redirect_that_keeps_the_path_is_followed(source):
    health = gate(f"{source.url}/healthz", headers={"Authorization": "Bearer for-the-first"})
    with GateSource() as other:
        source.redirects["/healthz"] = f"{other.url}/healthz"
        assert (health.read().problem, other.authorization) == ("", None)

        other.redirects["/healthz"] = "/maintenance?token=hunter2"
        assert health.read().problem == "is redirected to /maintenance"

        other.redirects["/healthz"] = f"{source.url}/healthz"
        assert health.read().problem == "gets status 302"
