# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
requirements:
  - python >= 3.11
  - kubernetes >= 30.1
options:
  kubeconfig:
    description:
      - The path of a kubeconfig, several paths joined by C(:), or its content as a map or as text.
      - Falls back to E(K8S_AUTH_KUBECONFIG), E(KUBECONFIG) and C(~/.kube/config), and never to the cluster in which
        Ansible itself runs.
      - An empty value is an error, as it is for O(kubeconfig_content), O(context) and O(host).
    type: raw
  kubeconfig_content:
    description: The text of a kubeconfig. It takes the place of O(kubeconfig).
    type: str
  context:
    description: The kubeconfig's context. Falls back to E(K8S_AUTH_CONTEXT), then to its current context.
    type: str
  host:
    description: The API server's URL, instead of a kubeconfig. Falls back to E(K8S_AUTH_HOST).
    type: str
  api_key:
    description: A bearer token. Falls back to E(K8S_AUTH_API_KEY).
    type: str
  validate_certs:
    description: Whether to verify the server's certificate. Falls back to E(K8S_AUTH_VERIFY_SSL).
    type: bool
    aliases: [verify_ssl]
  ca_cert:
    description: The CA certificate's file. Falls back to E(K8S_AUTH_SSL_CA_CERT).
    type: path
    aliases: [ssl_ca_cert]
  client_cert:
    description: The client certificate's file. Falls back to E(K8S_AUTH_CERT_FILE).
    type: path
    aliases: [cert_file]
  client_key:
    description: The client key's file. Falls back to E(K8S_AUTH_KEY_FILE).
    type: path
    aliases: [key_file]
  proxy:
    description: An HTTP proxy's URL. Falls back to E(K8S_AUTH_PROXY).
    type: str
  no_proxy:
    description: Hosts to reach without the proxy, separated by commas. Falls back to E(K8S_AUTH_NO_PROXY).
    type: str
  impersonate_user:
    description: A user to act as. Falls back to E(K8S_AUTH_IMPERSONATE_USER).
    type: str
  impersonate_groups:
    description: Groups to act as. Falls back to E(K8S_AUTH_IMPERSONATE_GROUPS).
    type: list
    elements: str
  api_outage:
    description:
      - How long to wait for an API server that has answered before and is now away.
      - That time does not count towards any timeout.
    type: str
    default: 20m
  use_variables:
    description:
      - Take each option that the task does not set from the host's variable C(nodepool_OPTION), as the roles do.
      - A misspelt C(nodepool_*) variable is then an error.
    type: bool
    default: false
notes:
  - A duration is a number of seconds, or text such as C(45s), C(10m), C(1h30m) or C(2d).
"""

    NODES = r"""
options:
  nodes:
    description: The nodes' names. Set either this or O(selector).
    type: list
    elements: str
  selector:
    description: A label selector as for kubectl, or a map of labels. It must match a node.
    type: raw
"""
