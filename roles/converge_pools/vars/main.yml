---
# Its settings are worked out once, by its plan.
__nodepool_one_job: true
