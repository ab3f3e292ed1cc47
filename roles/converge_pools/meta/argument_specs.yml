---
argument_specs:
  main:
    short_description: Bring a cluster to the pools that its variables list
    description:
      - Creates what is missing, updates in place what can be, and migrates the rest.
      - Each option of M(bluegreen.nodepool.pool_convergence) and M(bluegreen.nodepool.migration) is set by C(nodepool_OPTION).
    options: &options
      nodepool_pools:
        description: The pools, each with a name. Required.
        type: raw
      nodepool_revision:
        description: Any text. A new value replaces the pools with fresh nodes.
        type: raw
      nodepool_window:
        description: When work may start, such as C(Sat 22:00-04:00 Europe/Paris). By default always.
        type: raw
  plan:
    short_description: Only the plan, as the playbook runs it on every cluster first
    options: *options
