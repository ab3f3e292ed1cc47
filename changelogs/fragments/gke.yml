---
minor_changes:
  - >-
    The plan blocks (``disk_type``) when a pod could land on a Compute Engine machine that cannot attach its disk, as
    from E2 to N4. It reads StorageClasses for that, so apply ``rbac/nodepool.yml`` again.
  - On GKE, a version newer than the control plane's comes with the command that upgrades the control plane.
bugfixes:
  - GKE - zonal disks no longer block the plan of a regional pool.
  - >-
    GKE - a copy no longer carries blue's exact OS image, the taints that GKE adds for GPUs, TPUs, Arm and Windows, or a
    boot disk that its machines cannot use. ``disk_type: null`` leaves the choice to GKE.
  - GKE - autoscaled flex-start and queued pools start empty.
  - GKE - a refusal while the cluster is busy is waited out in any wording.
  - GKE - predicted nodes follow GKE's reservations for image streaming, and the quota check counts external addresses.
  - GKE - Autopilot's nodes are known by their label too, and its finding says which nodes cost money while stuck.
  - >-
    The plan blocks for lack of room under GKE's ``optimize-utilization`` profile, and for pods
    with gates or device claims.
  - The plan allows for pods that were resized in place, and for start-up taints such as the EBS driver's.
  - "``nodepool_repin`` leaves alone what Config Sync or the add-on manager would revert."
