---
minor_changes:
  - The new provider ``external`` empties pools that something else makes, named by a node label. The inventory plugin
    detects it, and has the option ``external_label``.
  - With ``manage_pools`` off, a migration names the nodes that it has found empty, and ``fleet_status`` shows a pool that
    awaits its removal in place of stuck cordons.
bugfixes:
  - A kubeconfig's ``as``, ``as-uid``, ``as-groups`` and ``as-user-extra`` are honoured. A run used to act as the user
    behind them, so the impersonated user now needs the roles of ``docs/permissions.md``.
  - A ``proxy-url`` works with SOCKS5, which needs the new requirement PySocks, with a password, and with every release of
    the ``kubernetes`` library. ``ALL_PROXY`` is ignored, and ``NO_PROXY`` applies only to ``HTTPS_PROXY``, as with kubectl.
  - A cluster's CA may be an intermediate, and older clusters can be reached from Python 3.13 and later.
  - An exec plugin with short-lived tokens no longer runs for each request.
  - A cluster older than Kubernetes 1.21 is refused with its version, and pods can be evicted on 1.21.
security_fixes:
  - A kubeconfig's credentials are not sent to a server whose address is not ``https``.
