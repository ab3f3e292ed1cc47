import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.plugin_utils._variables import refuse_shared_credential


@pytest.mark.parametrize(
    ("options", "variable"),
    [
        ({}, "K8S_AUTH_HOST"),
        ({"host": "https://shop"}, "K8S_AUTH_API_KEY"),
        ({"kubeconfig": "shop.yml"}, "K8S_AUTH_API_KEY"),
        ({}, "K8S_AUTH_KUBECONFIG"),
    ],
)
def test_one_clusters_credential_serves_only_a_single_host(options, variable):
    refuse_shared_credential(options, 1, {variable: "set"})
    with pytest.raises(InputError, match=f"{variable} names one cluster"):
        refuse_shared_credential(options, 2, {variable: "set"})
