---
release_summary: >-
  Exit 0 now means that nothing was harmed, so some runs that passed are refused. All that 1.0.0 stored opens, and an
  unfinished migration resumes, holds or rolls back.
breaking_changes:
  - >-
    A removal is blocked by skipped pods, by the last endpoints of a DaemonSet's Service, by a balancer that selects
    only the nodes that go, and by a CronJob or idle workload that is pinned to them. Mend what the plan names, or add
    ``left_behind:NAMESPACE/NAME`` to ``nodepool_allow``.
  - >-
    A removal is blocked by data in a writable ``hostPath``, and by a bound local volume that no pod uses. Move the
    data, or add ``local_data:NAMESPACE/NAME``.
  - >-
    A change in place is blocked if a new ``NoExecute`` taint would evict pods, or a changed label would leave a
    Service or a workload without a node. Drain the nodes or change the workloads first, or migrate to a new pool.
  - >-
    A job refuses nodes that another job's unfinished work holds. Finish that work, or run the command that the
    message gives.
  - >-
    An empty kubeconfig, context, host, pool, node list, selector, group, provider location, ``nodepool_hosts`` or
    ``--limit`` is an error. Leave it out, or write ``default(omit, true)``. On AWX, run ``awx/configure.yml`` again.
  - >-
    A ``--limit`` that matches no cluster is an error, and so is a ``nodepool_namespace`` that does not exist. Correct
    the name, or create the namespace.
  - >-
    A ``nodepool_blue`` that neither exists nor has a migration on record is an error. Correct it, or take the
    finished migration out of the inventory.
  - >-
    A variable that seems to narrow a job and does not, such as ``nodepool_selector`` for ``migrate_pool``, is an
    error with ``-e`` and a warning otherwise. Take it off the command line.
  - >-
    A run stays on the cluster that it planned, whatever the current context becomes. A play that switches contexts
    must name each task's ``context``.
  - >-
    Only ``-e nodepool_soak`` on the run itself shortens a soak that is on record.
  - >-
    A gate follows only a redirect that keeps the path. Give it the final URL.
  - >-
    ``hold_pool`` holds all unfinished work, whichever pools the inventory names. To hold one of several migrations,
    name its pools with ``-e``. It fails, after reopening the nodes, if it cannot turn autoscaling back on; run it
    again once the cloud answers.
  - >-
    ``rollback_pool`` refuses to name other pools than those of the unfinished migration. Use the command that it
    prints.
  - >-
    A migration fails once if something else deletes blue during the drain. Check the workloads, and run it again.
  - >-
    Records, ledgers and node marks are written in format 2, which 1.0.0 cannot read. Upgrade every controller and
    execution environment that works on a cluster together.
  - >-
    The plan refuses a cluster past 10,000 nodes or 50,000 workloads, which the record cannot hold. Use ``node_pool``
    and ``node_drain`` by themselves there.
  - >-
    GKE's ``config.metadata`` is stored and shown as digests. To resume a migration before green exists, give
    ``nodepool_green_spec`` again.
minor_changes:
  - >-
    Health includes the ready endpoints of Services, and workloads that came to blue after the baseline.
  - >-
    The plan names each rule, consent and ignore entry that matches nothing, and the rule that each workload got.
  - >-
    ``node_drain`` returns the pods that it left, as ``skipped_pods``.
security_fixes:
  - >-
    Inline and base64 kubeconfigs, wrapped tokens, logins and queries in URLs, GKE's ``config.metadata``,
    ``magnum.cloud`` and ``kops.environment`` no longer reach output, records or the system log. Rotate those that an
    earlier run logged.
bugfixes:
  - >-
    A command that a failed run prints never does more than the one that was typed.
  - >-
    A hold reopens the nodes with no cloud and no record, leaves the cordons of other jobs, and waits up to 5 s for
    evicted lone pods to get their node.
  - >-
    A rollback gives a green that existed before its size back, and leaves it its pods.
  - >-
    Pods that move during retire are soaked, and are in the summary.
  - >-
    A run holds at once when green vanishes.
  - >-
    Restarts during a gap that the run opened, and unrelated failed Jobs, no longer fail a run.
  - >-
    A detached canary that goes unready is evicted once its successor serves, and a timeout fires when only watches
    fail.
  - >-
    The error and the report keep the cause of a failure. The report is kept up after Ctrl-C or a bad variable, and at
    any size.
  - >-
    ``default(omit)`` leaves a variable unset.
