---
major_changes:
  - >-
    Profiles move a replicated app one pod at a time, only while it is whole, and its leader last. Those for CloudNativePG,
    Zalando, Patroni, Strimzi, ECK, RabbitMQ and Vault apply by themselves; apply ``rbac/nodepool.yml`` again so that they
    can read each operator's status. ``profile`` in a rule of ``nodepool_workloads`` selects ``redis-cluster``,
    ``redis-sentinel``, ``patroni``, ``etcd`` or an entry of ``nodepool_profiles``, which also hand the lead over.
minor_changes:
  - >-
    A rule's ``ready_check`` and ``before_evict`` may be ``{exec: [...], container: NAME}``, which runs inside the pod under
    the optional role ``bluegreen-nodepool-exec``. Commands find the peers that have moved in ``NODEPOOL_MOVED_PODS``.
  - The example script for Redis Cluster gives way to ``profile`` set to ``redis-cluster``. Copies of it keep working.
