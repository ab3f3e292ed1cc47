#!/usr/bin/python
# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kubeadm_host
short_description: Join a machine to a cluster with kubeadm, or reset it
description:
  - Runs on the machine, as root. The playbooks call it for the C(kubeadm) provider, once its node is empty.
  - It first proves that it has reached the machine that is meant, and refuses one of another cluster or of the
    control plane. Check mode makes every check, and nothing else.
  - It does not drain. The join configuration is held in memory and never written to a disk.
requirements: [Python 3.9 or later on the machine]
extends_documentation_fragment: [bluegreen.nodepool.common]
options:
  state:
    description: V(identified) only proves which machine this is.
    type: str
    required: true
    choices: [identified, joined, reset]
  address:
    description: An address that the machine must have. It becomes its Node's.
    type: str
    required: true
  name:
    description: The name of its Node. By default, its host name.
    type: str
  machine_id:
    description: What C(/etc/machine-id) must hold, from the Node's C(status.nodeInfo).
    type: str
  system_uuid:
    description: The UUID that the firmware must report, from the Node's C(status.nodeInfo).
    type: str
  controller:
    description: The controller's host name and boot ID, with a space between. A machine that has both is refused.
    type: str
  ca_certificates:
    description: The cluster's CA, as PEM. A machine that trusts another belongs to another cluster.
    type: str
    default: ""
  cluster_version:
    description: The API server's version, to check the skew of kubeadm and of the kubelet.
    type: str
  version:
    description: The version that the kubelet must have, such as V(1.34) or V(v1.34.3).
    type: str
  taken_names:
    description: The names of the cluster's Nodes, none of which a new machine may have.
    type: list
    elements: str
    default: []
  cri_socket:
    description: The container runtime's socket. By default, kubeadm finds it.
    type: str
  endpoint:
    description: The API server's host and port, from M(bluegreen.nodepool.kubeadm_token).
    type: str
  token:
    description: A bootstrap token, from M(bluegreen.nodepool.kubeadm_token).
    type: str
  ca_hashes:
    description: The pins of the cluster's CA, from M(bluegreen.nodepool.kubeadm_token).
    type: list
    elements: str
    default: []
  labels:
    description: Labels that the kubelet registers with.
    type: dict
    default: {}
  taints:
    description: Taints that the kubelet registers with.
    type: list
    elements: dict
    default: []
  kubelet_args:
    description: Further flags of the kubelet, without their dashes.
    type: dict
    default: {}
  ignore_preflight_errors:
    description: Checks of kubeadm whose failure is only a warning.
    type: list
    elements: str
    default: []
  wait:
    description:
      - With V(false), a join goes on in the background. The next call for this machine waits for it, and tries again if
        it failed.
      - Use this and pipelining, not C(async), with which Ansible writes the token to a file on the machine.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Check that a machine could join
  bluegreen.nodepool.kubeadm_host:
    state: joined
    address: 10.0.2.11
    cluster_version: v1.34.3
  check_mode: true
  become: true
  delegate_to: worker-11
"""

RETURN = r""" # """

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._errors import NodePoolError
from ..module_utils._providers.kubeadm.host import Host

ARGUMENT_SPEC = {
    "state": {"type": "str", "required": True, "choices": ["identified", "joined", "reset"]},
    "address": {"type": "str", "required": True},
    "name": {"type": "str"},
    "machine_id": {"type": "str"},
    "system_uuid": {"type": "str"},
    "controller": {"type": "str"},
    "ca_certificates": {"type": "str", "default": ""},
    "cluster_version": {"type": "str"},
    "version": {"type": "str"},
    "taken_names": {"type": "list", "elements": "str", "default": []},
    "cri_socket": {"type": "str"},
    "endpoint": {"type": "str"},
    "token": {"type": "str", "no_log": True},
    "ca_hashes": {"type": "list", "elements": "str", "default": []},
    "labels": {"type": "dict", "default": {}},
    "taints": {"type": "list", "elements": "dict", "default": []},
    "kubelet_args": {"type": "dict", "default": {}},
    "ignore_preflight_errors": {"type": "list", "elements": "str", "default": []},
    "wait": {"type": "bool", "default": True},
}


def main() -> None:
    module = AnsibleModule(ARGUMENT_SPEC, supports_check_mode=True, required_together=[("endpoint", "token")])
    host, state = Host(module.params, module.run_command, module.get_bin_path), module.params["state"]
    try:
        host.identify()
        changed = state != "identified" and (host.join if state == "joined" else host.reset)(module.check_mode)
    except NodePoolError as error:
        module.fail_json(msg=str(error))
    except OSError as error:
        module.fail_json(msg=f"Cannot use {error.filename}: {error.strerror}. This must run as root; check become.")
    before = {"joined": "reset", "reset": "joined"}[state] if changed else state
    module.exit_json(changed=changed, diff={"before": f"{before}\n", "after": f"{state}\n"})


if __name__ == "__main__":
    main()
