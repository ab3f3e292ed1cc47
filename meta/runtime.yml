---
requires_ansible: ">=2.18.0"
action_groups:
  nodepool:
    - drain_plan_info
    - migration
    - node_drain
    - node_pool
    - node_pool_info
