---
argument_specs:
  main:
    short_description: Run tasks on each machine while its node is drained
    description:
      - In batches, it drains, runs the tasks, waits for Ready, uncordons, and waits for the workloads.
      - Each option of M(bluegreen.nodepool.node_maintenance) is set by the variable C(nodepool_OPTION).
    options: &options
      nodepool_revision:
        description: Any text. Each node is visited once for each value. Required.
        type: raw
      nodepool_tasks:
        description: The task file, or C(patch_and_reboot). Required.
        type: raw
      nodepool_nodes_at_once:
        description: The most nodes in a batch. By default 1.
        type: raw
      nodepool_reach_machines:
        description: Set it to false if the tasks never log in to the machines. By default true.
        type: raw
      nodepool_window:
        description: When work may start, such as C(Sat 22:00-04:00 Europe/Paris). By default always.
        type: raw
  plan:
    short_description: Only the plan, as the playbook runs it on every cluster first
    options: *options
