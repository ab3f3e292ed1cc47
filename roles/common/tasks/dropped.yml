---
# The playbooks' callback sets __nodepool_dropped. Where it is not loaded, an unreachable host must not be ignored.
- name: See that no connection has dropped
  ansible.builtin.fail:
    msg: The connection dropped in a task above, so the tasks after it have not run.
  when: __nodepool_dropped | default(false)
