---
ancestor: null
releases:
  1.0.0:
    changes:
      release_summary: 'The first release: migrations, desired state, scaling and
        maintenance on GKE, OVHcloud, OpenStack Magnum, kOps, kubeadm and Google Distributed
        Cloud. Records, annotations and reports have format 1.'
    release_date: '2026-12-29'
  2.0.0:
    changes:
      breaking_changes:
        - A ``--limit`` that matches no cluster is an error, and so is a ``nodepool_namespace``
          that does not exist. Correct the name, or create the namespace.
        - A ``nodepool_blue`` that neither exists nor has a migration on record is
          an error. Correct it, or take the finished migration out of the inventory.
        - A ``pause`` in a hook or in ``nodepool_tasks`` is refused by the plan. Use
          ``nodepool_approve_before`` or ``wait_for``.
        - A change in place is blocked if a new ``NoExecute`` taint would evict pods,
          or a changed label would leave a Service or a workload without a node. Drain
          the nodes or change the workloads first, or migrate to a new pool.
        - A descheduler, a rollout that has passed its deadline, and a template that
          admission refuses block the plan. Mend them as the plan says.
        - A gate follows only a redirect that keeps the path. Give it the final URL.
        - A job refuses nodes that another job's unfinished work holds. Finish that
          work, or run the command that the message gives.
        - A later wave waits until the earlier ones have finished, so ``nodepool_stop_after``
          stops a fleet at its canary. To stage every cluster, set ``nodepool_canary_clusters=0``
          and ``nodepool_wave_size=100%``.
        - A lower Kubernetes version than the pool's is blocked. Raise it, or add
          ``downgrade`` to ``nodepool_allow``. A machine type that GKE does not have
          is blocked too.
        - A migration fails once if something else deletes blue during the drain.
          Check the workloads, and run it again.
        - A pod whose ``restartPolicy`` is not ``Always`` is waited for, whoever owns
          it. To evict it, replace its ``downtime`` consent with ``interrupt``.
        - A removal is blocked by data in a writable ``hostPath``, and by a bound
          local volume that no pod uses. Move the data, or add ``local_data:NAMESPACE/NAME``.
        - A removal is blocked by skipped pods, by the last endpoints of a DaemonSet's
          Service, by a balancer that selects only the nodes that go, and by a CronJob
          or idle workload that is pinned to them. Mend what the plan names, or add
          ``left_behind:NAMESPACE/NAME`` to ``nodepool_allow``.
        - A run stays on the cluster that it planned, whatever the current context
          becomes. A play that switches contexts must name each task's ``context``.
        - 'A shrink and maintenance run ``nodepool_hooks``, read ``nodepool_gates``
          and obey ``nodepool_stop_after``, and a shrink soaks for ``nodepool_soak``
          (30s if unset). Give hooks that are only for migrations ``when: nodepool_result.hook
          is not defined``, and a shrink its own soak with ``-e``.'
        - A variable that seems to narrow a job and does not, such as ``nodepool_selector``
          for ``migrate_pool``, is an error with ``-e`` and a warning otherwise. Take
          it off the command line.
        - A well-known database image behind a Service, with no lasting volume, blocks
          as ``local_data`` too.
        - An ``emptyDir`` at ``/data`` or ``/var/lib/APP`` of a pod with no claim
          blocks, whatever its owner. Give it a claim, add ``local_data:NAMESPACE/NAME``,
          or name the volume in the pod's ``safe-to-evict-local-volumes`` annotation.
          The warning ``scratch_data`` is gone.
        - An empty kubeconfig, context, host, pool, node list, selector, group, provider
          location, ``nodepool_hosts`` or ``--limit`` is an error. Leave it out, or
          write ``default(omit, true)``. On AWX, run ``awx/configure.yml`` again.
        - Apply ``rbac/nodepool.yml`` again, so that runs can read events and the
          policies of networks and meshes. Bind the new ``bluegreen-nodepool-rehearsal``
          for dry runs of new pods.
        - GKE's ``config.metadata`` is stored and shown as digests. To resume a migration
          before green exists, give ``nodepool_green_spec`` again.
        - Maintenance refuses an unfinished batch of another revision or selection,
          and a visit that would lose the control plane's quorum. Finish that batch,
          or bring the node back, first.
        - On AWX, run ``awx/configure.yml`` again. Surveys now set ``nodepool_survey_*``,
          templates that change things need a limit or ``all``, and ``retire`` only
          passes the stop that ``migrate`` records. For a migration that 1.0.0 began,
          launch ``migrate`` once more first.
        - Only ``-e nodepool_soak`` on the run itself shortens a soak that is on record.
        - Records, ledgers and node marks are written in format 2, which 1.0.0 cannot
          read. Upgrade every controller and execution environment that works on a
          cluster together.
        - The inventory plugin sets ``nodepool_kubeconfig`` only if its source file
          names one. Otherwise give each run the same environment.
        - The plan refuses a cluster past 10,000 nodes or 50,000 workloads, which
          the record cannot hold. Use ``node_pool`` and ``node_drain`` by themselves
          there.
        - '``converge_pools`` refuses to replace a pool only for a revision that maintenance
          has used. Give maintenance its revision with ``-e``.'
        - '``hold_pool`` holds all unfinished work, whichever pools the inventory
          names. To hold one of several migrations, name its pools with ``-e``. It
          fails, after reopening the nodes, if it cannot turn autoscaling back on;
          run it again once the cloud answers.'
        - '``migrate_pool`` obeys ``nodepool_window``. To start outside it, give ``-e
          nodepool_window=``.'
        - '``rollback_pool`` refuses to name other pools than those of the unfinished
          migration. Use the command that it prints.'
      bugfixes:
        - A Deployment whose pods admission will not let be changed moves one at a
          time.
        - A command that a failed run prints never does more than the one that was
          typed.
        - A detached canary that goes unready is evicted once its successor serves,
          and a timeout fires when only watches fail.
        - A fleet's job does nothing that its table did not list, and works its settings
          out once.
        - A hand-over or a converge with many batches no longer nests an include for
          each.
        - A hold reopens the nodes with no cloud and no record, leaves the cordons
          of other jobs, and waits up to 5 s for evicted lone pods to get their node.
        - A pod with no readiness probe behind a Service must run for 10 s before
          it counts.
        - A rollback gives a green that existed before its size back, and leaves it
          its pods.
        - A run holds at once when green vanishes.
        - An interrupted shrink no longer overshoots when the pool has changed since.
        - Every playbook follows a pool to its successor, whichever playbook replaced
          it.
        - Maintenance goes on without a Node that was deleted, and names workloads
          that end up on one node.
        - Pods leave their Services first beside Cilium, Istio, GKE and the like,
          unless a policy really selects them.
        - Pods that move during retire are soaked, and are in the summary.
        - Restarts during a gap that the run opened, and unrelated failed Jobs, no
          longer fail a run.
        - Scratch directories and injected sidecars no longer block a StatefulSet,
          and a sidecar's probe or hook no longer hides the app's lack of one.
        - The error and the report keep the cause of a failure. The report is kept
          up after Ctrl-C or a bad variable, and at any size.
        - The plan no longer advises a second replica for a workload that keeps data.
        - '``default(omit)`` leaves a variable unset.'
        - '``nodepool_size: auto`` never puts all replicas on one node.'
      major_changes:
        - '``node_pool`` and ``node_drain`` take the option ``migration``, which makes
          the task a phase of a migration with its record, lock, gates, hold and rollback.
          The roles are built so; ``examples/own-migration.yml`` shows a play of one''s
          own.'
        - '``nodepool_approve_before`` and ``nodepool_approved_by`` are approvals
          that bind every run. AWX has workflows with an approval for converge and
          for maintenance too, and each refuses work that its plan did not show.'
      minor_changes:
        - A blocked plan prints once and last, with every blocker. The summary says
          where the pods went.
        - A lone pod needs no consent while other workloads keep its Services going,
          and nor does one of GKE's own add-ons.
        - Consented gaps come last, one namespace at a time.
        - Each kind of work has its own canary, and ``nodepool_wave_pause`` is a bake
          time between waves.
        - Each migration keeps a report of its own, and a rollback leaves its record.
        - Health includes the ready endpoints of Services, and workloads that came
          to blue after the baseline.
        - Karpenter's nodes are shielded during a drain.
        - Reports and artifacts have an ``outcome``, and ``nodepool_fail_on`` fails
          a run for drift, attention, a pause or a warning.
        - The consent ``pause`` covers the restart of all lone background controllers.
          The line to paste has no glob and no ``unschedulable``.
        - The plan names each rule, consent and ignore entry that matches nothing,
          and the rule that each workload got.
        - '``examples/split-pool.yml`` splits a pool with the plain modules, and can
          be run again.'
        - '``fleet_status`` shows waits for approval, soak deadlines and revisions
          of maintenance. The drift report names unlisted pools, unfinished work and
          the plans'' warnings.'
        - '``max_age`` in an entry of ``nodepool_pools`` replaces a pool once a node
          is older.'
        - '``node_drain`` returns the pods that it left, as ``skipped_pods``.'
        - '``provider``, ``stop_after`` and ``on_failure`` list their choices, and
          still take them in any case.'
      release_summary: Exit 0 now means that nothing was harmed, so some runs that
        passed are refused. All that 1.0.0 stored opens, and an unfinished migration
        resumes, holds or rolls back.
      security_fixes:
        - Inline and base64 kubeconfigs, wrapped tokens, logins and queries in URLs,
          GKE's ``config.metadata``, ``magnum.cloud`` and ``kops.environment`` no
          longer reach output, records or the system log. Rotate those that an earlier
          run logged.
    fragments:
      - approvals.yml
      - joined-modules.yml
      - no-harm.yml
      - real-clusters.yml
    release_date: '2026-12-29'
