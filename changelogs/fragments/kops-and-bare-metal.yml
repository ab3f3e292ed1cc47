---
bugfixes:
  - >-
    Where a provider lists machines, a worker machine that maps to no pool, or a Ready Node of the leaving pool that maps
    to no machine, stops every removal.
  - kOps - on DigitalOcean a full pool looked empty, and was deleted undrained.
