---
# Inventory variables for a Redis Cluster in the StatefulSet default/redis. Copy gate.sh beside the inventory.
# Add --context to both commands if the kubeconfig holds several clusters.
redis_gate: "{{ inventory_dir }}/gate.sh"

nodepool_workloads:
  - match: default/redis
    ready_check: ["{{ redis_gate }}", synced, "--kubeconfig={{ nodepool_kubeconfig | expanduser }}"]
    before_evict: ["{{ redis_gate }}", failover, "--kubeconfig={{ nodepool_kubeconfig | expanduser }}"]
