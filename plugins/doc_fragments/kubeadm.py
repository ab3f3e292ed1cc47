# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  kubeadm:
    description: How machines join and leave, for the provider V(kubeadm).
    type: dict
    suboptions:
      pool_label:
        description: The node label whose value is the pool's name.
        type: str
        default: node-pool
      cri_socket:
        description: The container runtime's socket. By default, kubeadm finds it.
        type: str
      ignore_preflight_errors:
        description: Checks of C(kubeadm join) whose failure is only a warning.
        type: list
        elements: str
        default: []
      join_tasks:
        description: A task file to run instead of C(kubeadm join). It runs once, and gets C(machines) and C(pool).
        type: path
      reset_tasks:
        description: A task file to run instead of C(kubeadm reset). It runs once, and gets C(machines).
        type: path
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
