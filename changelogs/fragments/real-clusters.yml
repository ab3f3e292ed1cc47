---
breaking_changes:
  - >-
    An ``emptyDir`` at ``/data`` or ``/var/lib/APP`` of a pod with no claim blocks, whatever its owner. Give it a
    claim, add ``local_data:NAMESPACE/NAME``, or name the volume in the pod's ``safe-to-evict-local-volumes``
    annotation. The warning ``scratch_data`` is gone.
  - >-
    A pod whose ``restartPolicy`` is not ``Always`` is waited for, whoever owns it. To evict it, replace its
    ``downtime`` consent with ``interrupt``.
  - >-
    A descheduler, a rollout that has passed its deadline, and a template that admission refuses block the plan. Mend
    them as the plan says.
  - >-
    Apply ``rbac/nodepool.yml`` again, so that runs can read events and the policies of networks and meshes. Bind the
    new ``bluegreen-nodepool-rehearsal`` for dry runs of new pods.
  - >-
    A well-known database image behind a Service, with no lasting volume, blocks as ``local_data`` too.
minor_changes:
  - >-
    The consent ``pause`` covers the restart of all lone background controllers. The line to paste has no glob and no
    ``unschedulable``.
  - >-
    A lone pod needs no consent while other workloads keep its Services going, and nor does one of GKE's own add-ons.
  - >-
    Consented gaps come last, one namespace at a time.
  - >-
    A blocked plan prints once and last, with every blocker. The summary says where the pods went.
  - >-
    Karpenter's nodes are shielded during a drain.
bugfixes:
  - >-
    Scratch directories and injected sidecars no longer block a StatefulSet, and a sidecar's probe or hook no longer
    hides the app's lack of one.
  - >-
    The plan no longer advises a second replica for a workload that keeps data.
  - >-
    A Deployment whose pods admission will not let be changed moves one at a time.
  - >-
    Pods leave their Services first beside Cilium, Istio, GKE and the like, unless a policy really selects them.
  - >-
    A pod with no readiness probe behind a Service must run for 10 s before it counts.
  - >-
    ``nodepool_size: auto`` never puts all replicas on one node.
