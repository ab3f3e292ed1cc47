---
argument_specs:
  main:
    short_description: Move the workloads from blue to green
    description:
      - Plans again on green's real nodes, tries a few pods there, then cordons and empties blue.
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
