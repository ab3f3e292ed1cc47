---
__nodepool_reach: >-
  {{ nodepool_reach_machines | default(omit) == omit or nodepool_reach_machines | string | trim | default(true, true) | bool }}
__nodepool_boot_id_command: cat /proc/sys/kernel/random/boot_id
# Its settings are worked out once, by its plan.
__nodepool_one_job: true
