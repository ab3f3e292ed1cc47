---
argument_specs:
  main:
    short_description: Replace a node pool without an outage
    description:
      - Plans, creates green, moves the workloads, soaks and deletes blue. After an interruption, run it again.
      - Each option of M(bluegreen.nodepool.migration) is set by the variable C(nodepool_OPTION).
    options:
      nodepool_provider:
        description: >-
          Who runs the pools. Required.
          One of V(cluster_api), V(eks), V(external), V(gdc), V(gke), V(karpenter), V(kops), V(kubeadm), V(magnum) and V(ovh).
        type: raw
      nodepool_blue:
        description: The pool to replace.
        type: raw
      nodepool_green:
        description: The name of the new pool.
        type: raw
      nodepool_kubeconfig:
        description: The kubeconfig's path.
        type: raw
      nodepool_machine_type:
        description: Green's machine type. By default blue's.
        type: raw
      nodepool_size:
        description: Green's total number of nodes. By default the number that blue has now.
        type: raw
      nodepool_soak:
        description: How long blue stays, empty. By default 10m.
        type: raw
      nodepool_stop_after:
        description: The last phase to run. One of V(plan), V(provision), V(canary), V(drain), V(soak) and V(retire), the default.
        type: raw
      nodepool_on_failure:
        description: Either V(hold), the default, or V(rollback).
        type: raw
      nodepool_allow:
        description: Consents, as the plan prints them.
        type: raw
