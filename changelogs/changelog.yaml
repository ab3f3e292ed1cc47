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
        - A sliced AWX job refuses to converge, scale or maintain without ``nodepool_only_wave``,
          since no slice sees another's canary. A slice's artifact is ``nodepool_fleet_ID``,
          so that AWX keeps them all.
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
        - Longhorn's replicas and Rook's OSDs block the removal of their machines
          as ``local_data``, and so do their custom resources if they cannot be read.
          Apply ``rbac/nodepool.yml`` again on a cluster that has either.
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
        - The drain's taint is ``status-taint.cluster-autoscaler.kubernetes.io/nodepool-draining``,
          which the cluster autoscaler does not copy to its template for new nodes.
          ``nodepool.bluegreen/draining`` is still lifted. Add the new key wherever
          you tolerate or exclude the old one.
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
        - A ``proxy-url`` works with SOCKS5, which needs the new requirement PySocks,
          with a password, and with every release of the ``kubernetes`` library. ``ALL_PROXY``
          is ignored, and ``NO_PROXY`` applies only to ``HTTPS_PROXY``, as with kubectl.
        - A cluster older than Kubernetes 1.21 is refused with its version, and pods
          can be evicted on 1.21.
        - A cluster's CA may be an intermediate, and older clusters can be reached
          from Python 3.13 and later.
        - A command that a failed run prints never does more than the one that was
          typed.
        - A connection that drops in a hook or in ``nodepool_tasks`` is a failure
          of those tasks, so the run holds, reopens the rest of a batch, and prints
          its table.
        - A descheduler that runs as a Job or a bare pod blocks a drain too, and one
          with ``--dry-run`` does not.
        - A detached canary that goes unready is evicted once its successor serves,
          and a timeout fires when only watches fail.
        - A fleet's job does nothing that its table did not list, and works its settings
          out once.
        - A hand-over or a converge with many batches no longer nests an include for
          each.
        - A hold reopens the nodes with no cloud and no record, leaves the cordons
          of other jobs, and waits up to 5 s for evicted lone pods to get their node.
        - A kubeconfig's ``as``, ``as-uid``, ``as-groups`` and ``as-user-extra`` are
          honoured. A run used to act as the user behind them, so the impersonated
          user now needs the roles of ``docs/permissions.md``.
        - A plan that green's real nodes block, and a blocked retire or rollback,
          are printed as lines and no longer as JSON.
        - A pod that AWS's load balancer targets is kept until that has dropped it,
          as on GKE, and a readiness gate that opened by timeout no longer counts.
        - A pod that tolerates every ``NoSchedule`` taint, such as CoreDNS on Magnum's
          Heat driver, is steered off the old nodes, and Calico's controller needs
          no consent.
        - A pod with no preStop hook leaves its Services before its eviction under
          a budget too. The budget grants the disruption first, and gets the pod back
          if it falls short meanwhile.
        - A pod with no readiness probe behind a Service must run for 10 s before
          it counts.
        - A rollback gives a green that existed before its size back, and leaves it
          its pods.
        - A run holds at once when green vanishes.
        - An exec plugin with short-lived tokens no longer runs for each request.
        - An interrupted shrink no longer overshoots when the pool has changed since.
        - Every playbook follows a pool to its successor, whichever playbook replaced
          it.
        - GKE - Autopilot's nodes are known by their label too, and its finding says
          which nodes cost money while stuck.
        - 'GKE - a copy no longer carries blue''s exact OS image, the taints that
          GKE adds for GPUs, TPUs, Arm and Windows, or a boot disk that its machines
          cannot use. ``disk_type: null`` leaves the choice to GKE.'
        - GKE - a refusal while the cluster is busy is waited out in any wording.
        - GKE - autoscaled flex-start and queued pools start empty.
        - GKE - predicted nodes follow GKE's reservations for image streaming, and
          the quota check counts external addresses.
        - GKE - zonal disks no longer block the plan of a regional pool.
        - Google Distributed Cloud - the plan blocks when a ``ClusterCIDRConfig``
          or ``NetworkAttachmentDefinition`` selects only blue, the drain's taint
          is kept from Google's sync, and a failure of bmctl shows its cause and not
          the Cluster.
        - Magnum - the plan blocks what an autoscaled cluster's driver would refuse
          or ignore, reads the default group's bounds from the cluster's labels, and
          says how to point Heat's autoscaler at green.
        - Maintenance goes on without a Node that was deleted, and names workloads
          that end up on one node.
        - OVHcloud - the REST client waits out an outage of the token service, bounds
          its requests, keeps the inventory's login apart from the environment's,
          and checks a key's rules before the drain.
        - OpenStack - a balancer with no node ports is not waited for, an inline cloud's
          ``regions`` count, and a stray ``OS_*`` variable does not displace ``clouds.yaml``.
        - OpenStack - a check that the credentials may not make is skipped with a
          warning, and the quota check counts the members of a server group.
        - OpenStack - a failure of Keystone no longer passes the checks of volumes,
          balancers and servers.
        - Pods leave their Services first beside Cilium, Istio, GKE and the like,
          unless a policy really selects them.
        - Pods that move during retire are soaked, and are in the summary.
        - Restarts during a gap that the run opened, and unrelated failed Jobs, no
          longer fail a run.
        - Scratch directories and injected sidecars no longer block a StatefulSet,
          and a sidecar's probe or hook no longer hides the app's lack of one.
        - The error and the report keep the cause of a failure. The report is kept
          up after Ctrl-C or a bad variable, and at any size.
        - The node of a CloudNativePG primary is cordoned only once the replicas have
          moved. An earlier cordon could start a switchover to an old node, or one
          during a replica's eviction.
        - The plan allows for pods that were resized in place, and for start-up taints
          such as the EBS driver's.
        - The plan blocks for lack of room under GKE's ``optimize-utilization`` profile,
          and for pods with gates or device claims.
        - The plan no longer advises a second replica for a workload that keeps data.
        - Where a provider lists machines, a worker machine that maps to no pool,
          or a Ready Node of the leaving pool that maps to no machine, stops every
          removal.
        - With older releases of the ``kubernetes`` library, such as 30.1, the lock
          was not renewed between tasks, nor given back after a cancel.
        - '``default(omit)`` leaves a variable unset.'
        - '``nodepool_repin`` leaves alone what Config Sync or the add-on manager
          would revert.'
        - '``nodepool_require_limit`` is heeded on a cluster or on a group of clusters
          too.'
        - '``nodepool_size: auto`` never puts all replicas on one node.'
        - kOps - a deferred deletion of a target group or balancer no longer blocks
          the cluster. A balancer that was attached to blue outside kOps blocks its
          removal until green has it too.
        - kOps - empty lists, durations and quantities are compared as kOps stores
          them, Nodes are matched behind a tunnel, and neither a warm pool's hook
          nor a deleted group comes back as drift.
        - kOps - on DigitalOcean a full pool looked empty, and was deleted undrained.
        - kOps - on GCE before 1.32.1, on Azure and on Scaleway, an update could take
          a group down to its ``minSize``, undrained. No consent lets that through
          now.
        - kubeadm - a machine that was handed over without a reboot kept its old pod
          bridge, so no pod could start on it.
      major_changes:
        - Profiles move a replicated app one pod at a time, only while it is whole,
          and its leader last. Those for CloudNativePG, Zalando, Patroni, Strimzi,
          ECK, RabbitMQ and Vault apply by themselves; apply ``rbac/nodepool.yml``
          again so that they can read each operator's status. ``profile`` in a rule
          of ``nodepool_workloads`` selects ``redis-cluster``, ``redis-sentinel``,
          ``patroni``, ``etcd`` or an entry of ``nodepool_profiles``, which also hand
          the lead over.
        - 'With ``nodepool_surge``, a migration needs only a few spare nodes: green
          grows and blue shrinks in steps, and a rollback goes back the same way.'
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
        - A drain has Longhorn rebuild replicas on the nodes that stay, so that its
          default policy does not hold the drain.
        - A gate may have ``alerts``, and then fails while a Prometheus alert with
          those labels fires.
        - A hand-over may have more than 40 batches.
        - A lone pod needs no consent while other workloads keep its Services going,
          and nor does one of GKE's own add-ons.
        - A migration with no hooks leaves out the tasks that would only be skipped,
          so it and its ``--check`` end sooner.
        - A play loads the collection's code once, where each task of ``node_pool``,
          ``node_drain`` and others loaded it anew.
        - 'A rule''s ``ready_check`` and ``before_evict`` may be ``{exec: [...], container:
          NAME}``, which runs inside the pod under the optional role ``bluegreen-nodepool-exec``.
          Commands find the peers that have moved in ``NODEPOOL_MOVED_PODS``.'
        - AWX jobs may be sliced. ``nodepool_only_wave`` limits a fleet's job to one
          wave, and ``controller_waves`` makes a workflow that chains the waves.
        - An Argo Rollout's pods get a successor first.
        - Consented gaps come last, one namespace at a time.
        - Each kind of work has its own canary, and ``nodepool_wave_pause`` is a bake
          time between waves.
        - Each migration keeps a report of its own, and a rollback leaves its record.
        - HTML reports stay under 5 MB, and count what they leave to the JSON.
        - Health includes the ready endpoints of Services, and workloads that came
          to blue after the baseline.
        - Karpenter's nodes are shielded during a drain.
        - OVHcloud - ``monthlyBilled`` can be turned on in place, and the consent
          ``node_limit`` passes a plan's advised node count.
        - On GKE, a version newer than the control plane's comes with the command
          that upgrades the control plane.
        - On Linux, the modules run in a fork of Ansible's own process where a task
          uses Ansible's own Python, as the playbooks do. That saves over a second
          for each task. Such a task writes no "Invoked with" line to the controller's
          system log.
        - Reports and artifacts have an ``outcome``, and ``nodepool_fail_on`` fails
          a run for drift, attention, a pause or a warning.
        - The consent ``pause`` covers the restart of all lone background controllers.
          The line to paste has no glob and no ``unschedulable``.
        - The drain starts the workloads that will take longest first, judged by the
          start-up times that their pods record.
        - The example script for Redis Cluster gives way to ``profile`` set to ``redis-cluster``.
          Copies of it keep working.
        - The new provider ``eks`` replaces, resizes and deletes the managed node
          groups of Amazon EKS. It needs the new requirement ``boto3``. The inventory
          plugin detects it, and takes the cluster and region from a context that
          ``aws`` or ``eksctl`` has named.
        - The new provider ``external`` empties pools that something else makes, named
          by a node label. The inventory plugin detects it, and has the option ``external_label``.
        - The plan blocks (``disk_type``) when a pod could land on a Compute Engine
          machine that cannot attach its disk, as from E2 to N4. It reads StorageClasses
          for that, so apply ``rbac/nodepool.yml`` again.
        - The plan estimates how long the drain and each gap will take, and names
          the workload that sets the pace.
        - The plan names each rule, consent and ignore entry that matches nothing,
          and the rule that each workload got.
        - The plan's CPU time grows in line with the cluster, and it takes less than
          half the memory.
        - The provider ``cluster_api`` migrates, scales and converges the MachineDeployments
          of Cluster API, in ``v1beta1`` and ``v1beta2``, with or without a ClusterClass.
        - The provider ``karpenter`` migrates, resizes and deletes Karpenter's NodePools
          with no cloud credentials. The inventory plugin detects it, where it detected
          ``external`` before.
        - With ``manage_pools`` off, a migration names the nodes that it has found
          empty, and ``fleet_status`` shows a pool that awaits its removal in place
          of stuck cordons.
        - 'With the right to create pods, a drain pulls the images of workloads that
          get no successor before it evicts them. An image that the new nodes cannot
          pull or run stops it before the gap. ``nodepool_pull_nodes: 0`` turns this
          off.'
        - '``examples/split-pool.yml`` splits a pool with the plain modules, and can
          be run again.'
        - '``fleet_status`` shows waits for approval, soak deadlines and revisions
          of maintenance. The drift report names unlisted pools, unfinished work and
          the plans'' warnings.'
        - '``maintain_nodes`` refuses Karpenter''s nodes, whose patches would not
          last, and points to a migration.'
        - '``max_age`` in an entry of ``nodepool_pools`` replaces a pool once a node
          is older.'
        - '``node_drain`` returns the pods that it left, as ``skipped_pods``.'
        - '``nodepool_first``, ``nodepool_last``, ``nodepool_stop_after: canary``
          and ``nodepool_gap_window`` say what moves when, and ``nodepool_only_green``
          keeps other pools from taking the moved pods.'
        - '``nodepool_notify`` posts a migration''s phases, waits and end to webhooks,
          and they are Kubernetes Events too. There is a hook ``on_failure``, and
          every hook gets ``nodepool_result.phase``.'
        - '``provider``, ``stop_after`` and ``on_failure`` list their choices, and
          still take them in any case.'
        - gdc_cluster - ``annotations`` sets or removes any annotation of the Cluster.
        - gdc_cluster - from release 1.16, ``avoidBuggyIPs`` and ``manualAssign``
          of an address pool can change.
      release_summary: Exit 0 now means that nothing was harmed, so some runs that
        passed are refused. All that 1.0.0 stored opens, and an unfinished migration
        resumes, holds or rolls back.
      security_fixes:
        - A kubeconfig's credentials are not sent to a server whose address is not
          ``https``.
        - Inline and base64 kubeconfigs, wrapped tokens, logins and queries in URLs,
          GKE's ``config.metadata``, ``magnum.cloud`` and ``kops.environment`` no
          longer reach output, records or the system log. Rotate those that an earlier
          run logged.
        - With ansible-core 2.22, an error or a result could show a secret that is
          only part of an option, such as a URL's password.
    fragments:
      - app-profiles.yml
      - approvals.yml
      - budgets-and-drops.yml
      - cluster-api.yml
      - cordon-order.yml
      - eks.yml
      - estimate-and-pulls.yml
      - external.yml
      - fewer-tasks.yml
      - forked-modules.yml
      - gke.yml
      - joined-modules.yml
      - karpenter.yml
      - kops-and-bare-metal.yml
      - large-fleets.yml
      - neighbours.yml
      - no-harm.yml
      - oldest-and-newest.yml
      - openstack-clouds.yml
      - pace-and-order.yml
      - real-clusters.yml
    release_date: '2026-12-31'
