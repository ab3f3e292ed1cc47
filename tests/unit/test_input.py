"""Values, variables, selectors and files as users supply them."""

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils import _files
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._findings import Consents
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.connection import read_kubeconfig
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.selectors import matches, parse_selector
from ansible_collections.bluegreen.nodepool.plugins.module_utils._options.modules import SPECS
from ansible_collections.bluegreen.nodepool.plugins.module_utils._values import format_duration, parse_duration
from ansible_collections.bluegreen.nodepool.plugins.plugin_utils._variables import options_from_variables

KUBECONFIG = """\
current-context: {name}
contexts: [{{name: {name}, context: {{cluster: c, user: u}}}}]
clusters: [{{name: c, cluster: {{server: "https://{name}", certificate-authority: ca.crt}}}}]
users: [{{name: u, user: {{token: secret-{name}}}}}]
"""


@pytest.mark.parametrize(
    ("value", "seconds"), [(90, 90), ("90", 90), ("10m", 600), ("1h30m", 5400), (" 1H 30M ", 5400), ("1.5d", 129600)]
)
def test_durations(value, seconds):
    assert parse_duration(value, "soak") == seconds
    assert parse_duration(format_duration(seconds), "soak") == seconds


@pytest.mark.parametrize("value", ["ten", "-5", "10 minutes", "1h30", True, "inf", "m"])
def test_what_is_no_duration_is_refused_by_name(value):
    with pytest.raises(InputError, match=r"nodepool_soak is .* not a duration"):
        parse_duration(value, "nodepool_soak")


def test_a_consent_covers_only_what_it_names():
    consents = Consents.parse([" Downtime:shop/db-* ", "", "interrupt"])

    assert consents.allow("downtime", "shop/db-main")
    assert consents.allow("interrupt", "any/thing")
    assert not consents.allow("downtime", "shop/web")
    assert not consents.allow("local_data", "shop/db-main")


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("downtme", "Did you mean downtime"),
        ("override_budget", "only with a name"),
        ("override_budget:*/*", "only with a name"),
        ("downtime:db", "NAMESPACE/NAME"),
    ],
)
def test_bad_consents(line, remedy):
    with pytest.raises(InputError, match=remedy):
        Consents.parse([line])


@pytest.mark.parametrize(
    ("selector", "selected"),
    [
        ("pool=a", True),
        ("pool==a,!gpu", True),
        ("pool in (b, a), zone", True),
        ("pool notin (a)", False),
        ("pool!=a", False),
        ({"pool": "a,zone"}, False),
    ],
)
def test_selectors(selector, selected):
    assert matches(parse_selector(selector), {"pool": "a", "zone": "1"}) is selected


@pytest.mark.parametrize("selector", ["", " ", ",", "pool=a b", "pool=a;rm", "pool in a", {}])
def test_a_selector_that_does_not_parse_never_matches_everything(selector):
    with pytest.raises(InputError, match="not a label selector"):
        parse_selector(selector)


def options(**variables):
    return options_from_variables(SPECS["migration"], variables, variables.get)


def test_survey_answers_become_options():
    given = options(nodepool_size="", nodepool_blue=" small\r\n", nodepool_green_spec="antiAffinity: false", other=1)

    assert given == {"blue": "small", "green_spec": {"antiAffinity": False}}


@pytest.mark.parametrize("name", ["nodepool_machinetype", "node_pool_machine_type", "nodepool-machine-type"])
def test_a_misspelt_variable_names_the_nearest(name):
    with pytest.raises(InputError, match=r"Did you mean nodepool_machine_type\?"):
        options(**{name: "b3-32"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_kubeconfigs_merge_as_kubectl_merges_them(tmp_path, encoding):
    for name in ("first", "second"):
        (tmp_path / name).write_bytes(KUBECONFIG.format(name=name).replace("\n", "\r\n").encode(encoding))
    secrets = set()

    config = read_kubeconfig(f"{tmp_path}/missing:{tmp_path}/first::{tmp_path}/second", secrets)

    assert config["current-context"] == "first"
    assert [entry["name"] for entry in config["contexts"]] == ["first", "second"]
    assert config["clusters"][0]["cluster"] == {
        "server": "https://first",
        "certificate-authority": f"{tmp_path}/ca.crt",
    }
    assert secrets == {"secret-first", "secret-second"}


def alias_bomb():
    levels = [f"a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 9)}]" for level in range(1, 12)]
    return "\n".join(["a0: &a0 [x]", *levels])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[" * 100 + "]" * 100, "past the limits"),
        (alias_bomb(), "past the limits"),
        ("a: &a [*a]", "past the limits"),
        ("#" * (_files.MAX_BYTES + 1), "larger than the limit"),
        ("users:\n- user: {token: 'hunter2\n", "not valid YAML at line"),
        ("users:\n\t- token: hunter2\n", "line 2. Look for a tab"),
        ("just: [a, list]\nusers: 7", "lacks proper lists"),
    ],
    ids=["deep", "aliases", "cycle", "large", "broken", "tab", "shape"],
)
def test_a_file_past_the_limits_is_refused_and_never_quoted(tmp_path, content, cause):
    (tmp_path / "config").write_text(content)

    with pytest.raises(InputError, match=cause) as raised:
        read_kubeconfig(str(tmp_path / "config"), set())

    assert "hunter2" not in str(raised.value)
