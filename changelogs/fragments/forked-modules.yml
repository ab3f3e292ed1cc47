---
minor_changes:
  - On Linux, the modules run in a fork of Ansible's own process where a task uses Ansible's own Python, as the playbooks do.
    That saves over a second for each task. Such a task writes no "Invoked with" line to the controller's system log.
