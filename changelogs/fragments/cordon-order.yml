---
bugfixes:
  - The node of a CloudNativePG primary is cordoned only once the replicas have moved. An earlier cordon could start a
    switchover to an old node, or one during a replica's eviction.
  - "``nodepool_require_limit`` is heeded on a cluster or on a group of clusters too."
