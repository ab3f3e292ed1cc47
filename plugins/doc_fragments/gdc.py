# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  gdc:
    description:
      - Where a cluster of Google Distributed Cloud on bare metal is managed, for the provider V(gdc).
      - With an admin cluster and no kubeconfig, context or host, the user cluster's kubeconfig is read from it.
    type: dict
    suboptions:
      cluster:
        description: The cluster's name. Not needed if the admin cluster has only one.
        type: str
      namespace:
        description: The namespace of its Cluster object. By default, all are searched.
        type: str
      admin_kubeconfig:
        description: The admin cluster's kubeconfig. Not needed if the cluster manages itself, unless bmctl is used.
        type: path
      admin_context:
        description: The context in that kubeconfig.
        type: str
      config_file:
        description: The cluster file, C(bmctl-workspace/NAME/NAME.yaml), to keep in step.
        type: path
      route:
        description: How a change reaches the cluster. By default V(bmctl) with a cluster file, and V(api) without.
        type: str
        choices: [api, bmctl]
      bmctl:
        description: The program.
        type: path
        default: bmctl
      bmctl_timeout:
        description: How long one run of it may take.
        type: str
        default: 30m
      spares:
        description: Free machines that a pool takes from when only its size is given, as addresses, hosts or groups.
        type: list
        elements: str
        default: []
      hand_over_tasks:
        description:
          - A task file to run on each machine that is handed over, after it has left blue and before it joins green.
          - Its tasks are delegated to the machine, and get C(machine.host) and C(machine.address). After an
            interruption they may run again.
        type: path
      inventory:
        description: The addresses and groups of the inventory's hosts. The action plugin fills it in.
        type: dict
"""
