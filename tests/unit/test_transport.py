import os
from types import SimpleNamespace

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.transport import proxy_for

AMBIENT = {"HTTPS_PROXY": "ambient.test:3128"}


@pytest.mark.parametrize(
    ("environment", "proxy", "no_proxy", "expected"),
    [
        (AMBIENT, None, None, "http://ambient.test:3128"),
        (AMBIENT | {"NO_PROXY": "other.test, 192.0.2.0/24"}, None, None, None),
        (AMBIENT, None, "192.0.2.1", None),
        (AMBIENT, "", None, None),
        ({"HTTP_PROXY": "http://ambient.test", "ALL_PROXY": "socks5://ambient.test"}, None, None, None),
        (AMBIENT | {"NO_PROXY": "192.0.2.1"}, "socks5://me:secret@[::1]", None, "socks5h://[::1]:1080"),
        ({}, "https://named.test", "192.0.2.1", None),
    ],
)
def test_which_proxy_is_chosen(monkeypatch, environment, proxy, no_proxy, expected):
    monkeypatch.setattr(os, "environ", environment)

    chosen = proxy_for(SimpleNamespace(host="https://192.0.2.1:6443", proxy=proxy, no_proxy=no_proxy), "a test")

    assert (chosen and chosen.url) == expected
