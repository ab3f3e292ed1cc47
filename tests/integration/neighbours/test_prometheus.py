"""Gates against the real Prometheus."""

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._health.gates import Gate, Reading
from ansible_collections.bluegreen.nodepool.plugins.module_utils._options.modules import SPECS
from chaos.trial import QUICK
from lab.gate_source import GateSource, Prometheus
from lab.manifests import deployment

DEFAULTS = {name: option.get("default") for name, option in SPECS["migration"]["gates"]["options"].items()}
AWKWARD = 'a"} or vector(1) \\ # é'
RULES = [
    {"alert": "Errors", "expr": "errors > 1", "labels": {"severity": "critical", "team": AWKWARD}},
    {"alert": "Soon", "expr": "vector(1)", "for": "1h", "labels": {"severity": "page"}},
    {"alert": "Watchdog", "expr": "vector(1)", "labels": {"severity": "none"}},
]
FIRING = 'ALERTS{alertname="Errors",alertstate="firing"}'


@pytest.fixture(scope="module")
def server():
    with Prometheus(RULES) as prometheus:
        yield prometheus


@pytest.fixture
def prometheus(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server.export('errors{zone="a"} 5\nerrors{zone="b"} 0')
    server.wait_until(FIRING)
    return server


def read(url, **options):
    return Gate.parse(DEFAULTS | {"name": "g", "url": url} | options, set()).read()


@pytest.mark.slow
def test_queries(prometheus):
    expected = {
        "errors": Reading("reads 5, above its maximum of 1"),
        'errors{zone=~"b|c"} + 1': Reading(""),
        "scalar(min(errors))": Reading(""),
        "max(errors) / 0": Reading("reads inf, above its maximum of 1"),
        "min(errors) / 0": Reading("has no data", False),
        "no_such_metric": Reading("has no data", False),
        "no_such_metric or vector(0)": Reading(""),
        "errors[1m]": Reading("gets no instant vector (status 200)", False),
    }
    assert {query: read(prometheus.url, query=query, max=1) for query in expected} == expected
    assert "parse error" in read(prometheus.url, query="sum(errors", max=1).problem
    for end in ("/", "/api/v1/query", "?timeout=5s"):
        assert read(prometheus.url + end, query="min(errors)", max=1) == Reading("")
    assert not read(prometheus.url.removesuffix("/prometheus"), alerts={"severity": "page"}).has_data


@pytest.mark.slow
@pytest.mark.parametrize(
    ("matchers", "firing"),
    [
        ({"severity": "critical"}, "Errors"),
        ({"severity": "critical", "zone": "b"}, ""),
        ({"severity": "page"}, ""),
        ({"team": AWKWARD}, "Errors"),
        ({"severity": AWKWARD}, ""),
        ({}, "Errors, Watchdog"),
        ('{ severity =~ "critical|page", alertname != "Soon", }', "Errors"),
        ("severity=critical", "Errors"),
        (["severity!='critical'", r'alertname=~"\\w+dog"'], "Watchdog"),
        (r'alertname=~"\w+dog"', "Watchdog"),
    ],
)
def test_alerts(prometheus, matchers, firing):
    assert read(prometheus.url, alerts=matchers) == Reading(f"sees {firing} firing" if firing else "")


@pytest.mark.slow
def test_alerts_that_cannot_be_told_never_pass(prometheus):
    assert "error parsing regexp" in read(prometheus.url, alerts='severity=~"("').problem
    with GateSource() as source:
        source.reply = 200, '{"status": "success", "data": {"resultType": "vector", "result": []}, "warnings": ["x"]}'
        assert read(source.url, alerts={}) == Reading("gets a partial answer (x)", False)


@pytest.mark.parametrize(
    "matchers",
    [
        "critical",
        "",
        True,
        'a="b"} or vector(1)',
        "a=“b”",
        "a==b",
        "a=" + "b" * 2000,
        {"paging": True},
        {"a": ["b"]},
        {"a": "=~b"},
        {"a b": "c"},
        [["a=b"]],
    ],
    ids=lambda value: str(value)[:20],
)
def test_matchers_that_could_be_misread_are_refused(matchers):
    with pytest.raises(InputError, match=r"The alerts of gate 'g' .* Write a map"):
        read("http://127.0.0.1", alerts=matchers)


def test_a_gate_is_of_one_kind():
    with pytest.raises(InputError, match="both alerts and query"):
        read("http://127.0.0.1", alerts={}, query="up", min=1)


@pytest.mark.slow
def test_blue_stays_while_an_alert_fires(lab, ovh, prometheus):
    blue = ovh.seed_pool("small", 1)
    lab.apply(deployment("web", 2))
    shared = {"url": prometheus.url, "interval": "0.5s", "grace": "5m"}
    gates = [
        {"name": "pages", "alerts": {"severity": "critical"}, **shared},
        {"name": "up", "query": "up", "min": 1, **shared},
    ]

    run = lab.start_playbook("migrate-pool.yml", ovh.migration() | QUICK | {"nodepool_gates": gates})
    run.wait_for_line("no further pod moves while gate pages sees Errors firing")
    assert lab.nodes_of("web") >= set(blue)
    prometheus.export('errors{zone="a"} 0')
    run.succeeded()

    assert list(ovh.pools()) == ["large"]
