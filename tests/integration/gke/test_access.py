"""Credentials, endpoints, and the proof that the kubeconfig and the GKE settings mean one cluster."""

import base64
import json

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError, NodePoolError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.gke.credentials import load_credentials
from lab.pki import Authority
from lab.standins import stand_in
from lab.standins.gke.server import Refusal

STALE_AT_ONCE = 200  # google-auth renews a token with under 225 s left


def give_another_authority(gke, directory):
    gke.cluster["masterAuth"]["clusterCaCertificate"] = base64.b64encode(
        Authority(directory).cert_file.read_bytes()
    ).decode()


def test_each_kind_of_credential_reaches_both_apis(lab, gke, connect, monkeypatch):
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(gke.key_file))
    no_file = {"service_account_file": None}
    for settings, grants in (
        ({"auth_kind": "ServiceAccount", "service_account_contents": "the file wins"}, 1),
        (no_file | {"service_account_contents": json.dumps(gke.key)}, 2),
        (no_file, 3),
        (no_file | {"access_token": lab.tokens["product"] + "\n"}, 3),
    ):
        client = connect(gke, **settings)
        assert client.provider.kube.get("/api/v1/namespaces/default")["kind"] == "Namespace"
        assert lab.tokens["product"] in client.run.secrets
        assert len(gke.server.grants) == grants
    scopes = {"https://www.googleapis.com/auth/cloud-platform", "https://www.googleapis.com/auth/userinfo.email"}
    assert all(set(grant["scope"].split()) == scopes for grant in gke.server.grants)


def test_a_machine_account_is_chosen_by_its_address():
    """Only built, since using it would ask the metadata server."""
    credentials = load_credentials({"auth_kind": "machineaccount", "service_account_email": "a@b"}, set())
    assert (type(credentials).__module__, credentials.service_account_email) == (
        "google.auth.compute_engine.credentials",
        "a@b",
    )


def test_the_kubernetes_token_is_renewed_before_it_ends_and_after_a_refusal(lab, gke, connect):
    def user(client):
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        answer = client.provider.kube.ask("/apis/authentication.k8s.io/v1/selfsubjectreviews", review)
        return answer["status"]["userInfo"]["username"]

    gke.server.token_seconds = STALE_AT_ONCE
    client = connect(gke)
    assert user(client) == "product"
    gke.server.tokens.append(lab.tokens["peer"])
    gke.server.fail("POST /token")
    assert user(client) == "peer"

    gke.server.token_seconds = 3600
    gke.server.tokens.append("revoked")
    client = connect(gke)
    gke.server.tokens.append(lab.tokens["alice"])
    assert user(client) == "alice"


def test_the_endpoint_is_chosen_from_the_description(lab, gke, connect, monkeypatch, tmp_path):
    port = lab.control_plane.port
    ip = {"enabled": True, "publicEndpoint": f"127.0.0.1:{port}", "privateEndpoint": f"127.0.0.2:{port}"}
    dns = {"endpoint": f"localhost:{port}"}
    gke.cluster["controlPlaneEndpointsConfig"] = {"ipEndpointsConfig": ip, "dnsEndpointConfig": dns}

    def host(**settings):
        return connect(gke, **settings).provider.kube.server.removeprefix("https://").removesuffix(f":{port}")

    with pytest.raises(InputError, match=r"offers no dns endpoint.*public, private"):
        host(endpoint="dns")
    ip["enablePublicEndpoint"] = False
    assert host() == "127.0.0.2"
    ip["enablePublicEndpoint"] = dns["allowExternalTraffic"] = True
    assert (host(), host(endpoint="Private")) == ("127.0.0.1", "127.0.0.2")
    ip["authorizedNetworksConfig"] = {"enabled": True}
    assert host() == "localhost"

    # The DNS endpoint's certificate is trusted by the system, and not by the cluster's CA.
    give_another_authority(gke, tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(lab.control_plane.authority.cert_file))
    assert connect(gke).provider.kube.get("/version")["major"] == "1"


def test_a_kubeconfig_for_another_cluster_with_the_same_pools_is_refused(lab, gke, connect, tmp_path):
    gke.seed_pool("small", 1)
    with stand_in("gke", lab) as other:  # the same name and even address, as two private clusters may have
        other.seed_pool("small", 0)
        give_another_authority(other, tmp_path)
        client = connect(other, lab.kubeconfig)
        for call in (client.pools, lambda: client.step("delete", "small")):
            with pytest.raises(InputError, match="is not GKE cluster projects/lab-project/"):
                call()
        assert other.writes == 0


def test_a_kubeconfig_is_proved_by_the_clusters_ca_or_through_a_proxy_by_its_machines(lab, gke, connect, tmp_path):
    assert connect(gke, lab.kubeconfig).pools() == {}
    give_another_authority(gke, tmp_path)
    gke.seed_pool("small", 1)
    assert len(connect(gke, lab.kubeconfig).pools()["small"].nodes) == 1


def test_bad_settings_get_one_clear_message_that_holds_no_secret(lab, gke, connect, tmp_path, monkeypatch):
    broken = tmp_path / "broken.json"
    broken.write_text(json.dumps(gke.key | {"private_key": gke.key["private_key"][:900]}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(broken))
    no_file = {"service_account_file": None}
    cases = [
        ({"project": ""}, "needs project"),
        ({"cluster": "projects/p/clusters/shop"}, "Give the bare name"),
        ({"location": "europe-west1"}, "GKE has no cluster .* a zonal cluster's zone"),
        ({"auth_kind": "service_account"}, "Did you mean serviceaccount"),
        ({"endpoint": "internal"}, "Choose from: auto, public, private, dns"),
        ({"service_account_file": str(tmp_path / "absent")}, "Cannot read the service account key"),
        ({"service_account_file": str(broken)}, "is not a JSON key"),
        (no_file | {"service_account_contents": "[" * 60_000}, "is not a JSON key"),
        (no_file | {"service_account_contents": " " * 70_000}, "limit of 64 KiB"),
        (no_file | {"auth_kind": "serviceaccount"}, "set service_account_file"),
        (no_file | {"auth_kind": "accesstoken"}, "set access_token"),
        (no_file | {"access_token": "ya29.expired"}, "its hour is over"),
        (no_file, "no usable Application Default Credentials"),
        ({"api_endpoint": f"http://127.0.0.1:{lab.processes.free_port()}"}, "Cannot reach Google .* refused"),
    ]
    for settings, message in cases:
        with pytest.raises(InputError, match=message) as caught:
            connect(gke, **settings)
        assert not any(secret in str(caught.value) for secret in ("ya29", gke.key["private_key"][40:80]))

    gke.server.fail("POST /token", Refusal(400, "invalid_grant"))
    with pytest.raises(InputError, match=r"does not accept the credentials: .*invalid_grant"):
        connect(gke)
    gke.server.fail("GET ", Refusal(403, 'Required "container.clusters.get" permission(s)'))
    with pytest.raises(NodePoolError, match=r"container\.clusters\.get.* Grant the IAM permissions"):
        connect(gke)
