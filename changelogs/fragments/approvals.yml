---
breaking_changes:
  - >-
    On AWX, run ``awx/configure.yml`` again. Surveys now set ``nodepool_survey_*``, templates that change things need
    a limit or ``all``, and ``retire`` only passes the stop that ``migrate`` records. For a migration that 1.0.0
    began, launch ``migrate`` once more first.
  - >-
    ``migrate_pool`` obeys ``nodepool_window``. To start outside it, give ``-e nodepool_window=``.
  - >-
    A later wave waits until the earlier ones have finished, so ``nodepool_stop_after`` stops a fleet at its canary.
    To stage every cluster, set ``nodepool_canary_clusters=0`` and ``nodepool_wave_size=100%``.
  - >-
    A shrink and maintenance run ``nodepool_hooks``, read ``nodepool_gates`` and obey ``nodepool_stop_after``, and a
    shrink soaks for ``nodepool_soak`` (30s if unset). Give hooks that are only for migrations ``when:
    nodepool_result.hook is not defined``, and a shrink its own soak with ``-e``.
  - >-
    A lower Kubernetes version than the pool's is blocked. Raise it, or add ``downgrade`` to ``nodepool_allow``. A
    machine type that GKE does not have is blocked too.
  - >-
    ``converge_pools`` refuses to replace a pool only for a revision that maintenance has used. Give maintenance its
    revision with ``-e``.
  - >-
    Maintenance refuses an unfinished batch of another revision or selection, and a visit that would lose the control
    plane's quorum. Finish that batch, or bring the node back, first.
  - >-
    A ``pause`` in a hook or in ``nodepool_tasks`` is refused by the plan. Use ``nodepool_approve_before`` or
    ``wait_for``.
  - >-
    The inventory plugin sets ``nodepool_kubeconfig`` only if its source file names one. Otherwise give each run the
    same environment.
major_changes:
  - >-
    ``nodepool_approve_before`` and ``nodepool_approved_by`` are approvals that bind every run. AWX has workflows with
    an approval for converge and for maintenance too, and each refuses work that its plan did not show.
minor_changes:
  - >-
    Reports and artifacts have an ``outcome``, and ``nodepool_fail_on`` fails a run for drift, attention, a pause or a
    warning.
  - >-
    Each kind of work has its own canary, and ``nodepool_wave_pause`` is a bake time between waves.
  - >-
    ``max_age`` in an entry of ``nodepool_pools`` replaces a pool once a node is older.
  - >-
    Each migration keeps a report of its own, and a rollback leaves its record.
  - >-
    ``fleet_status`` shows waits for approval, soak deadlines and revisions of maintenance. The drift report names
    unlisted pools, unfinished work and the plans' warnings.
bugfixes:
  - >-
    A fleet's job does nothing that its table did not list, and works its settings out once.
  - >-
    Every playbook follows a pool to its successor, whichever playbook replaced it.
  - >-
    An interrupted shrink no longer overshoots when the pool has changed since.
  - >-
    Maintenance goes on without a Node that was deleted, and names workloads that end up on one node.
