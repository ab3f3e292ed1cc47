---
minor_changes:
  - The new provider ``eks`` replaces, resizes and deletes the managed node groups of Amazon EKS. It needs the new
    requirement ``boto3``. The inventory plugin detects it, and takes the cluster and region from a context that ``aws``
    or ``eksctl`` has named.
