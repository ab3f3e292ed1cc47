---
minor_changes:
  - OVHcloud - ``monthlyBilled`` can be turned on in place, and the consent ``node_limit`` passes a plan's advised node count.
bugfixes:
  - A pod that tolerates every ``NoSchedule`` taint, such as CoreDNS on Magnum's Heat driver, is steered off the old nodes, and
    Calico's controller needs no consent.
  - OpenStack - a failure of Keystone no longer passes the checks of volumes, balancers and servers.
  - OpenStack - a check that the credentials may not make is skipped with a warning, and the quota check counts the members of a
    server group.
  - OpenStack - a balancer with no node ports is not waited for, an inline cloud's ``regions`` count, and a stray ``OS_*``
    variable does not displace ``clouds.yaml``.
  - Magnum - the plan blocks what an autoscaled cluster's driver would refuse or ignore, reads the default group's bounds from the
    cluster's labels, and says how to point Heat's autoscaler at green.
  - OVHcloud - the REST client waits out an outage of the token service, bounds its requests, keeps the inventory's login apart
    from the environment's, and checks a key's rules before the drain.
