import gc
import os

import pytest

# No SDK in this process may look for a metadata server or pick up the caller's credentials.
os.environ["NO_GCE_CHECK"] = "true"
for name in list(os.environ):
    if name.startswith(("KUBECONFIG", "K8S_AUTH_", "OS_", "GCP_", "GOOGLE_", "KOPS_", "AWS_")):
        del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["AWS_CONFIG_FILE"] = os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.devnull

pytest.register_assert_rewrite("lab")


def pytest_collection_finish():
    """Every worker has now imported all the SDKs, which the collector would walk again and again."""
    gc.freeze()
