---
minor_changes:
  - On Linux, the modules run in a fork of Ansible's own process where a task uses Ansible's own Python, as the playbooks do.
    That saves over a second for each task. Such a task writes no "Invoked with" line to the controller's system log.
  - The drain starts the workloads that will take longest first, judged by the start-up times that their pods record.
bugfixes:
  - A plan that green's real nodes block, and a blocked retire or rollback, are printed as lines and no longer as JSON.
