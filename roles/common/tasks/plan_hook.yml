---
# Of a job that is no migration. Nothing has been written, so a failure needs no guard.
- name: Run the hook
  ansible.builtin.include_tasks: hook_file.yml
  vars:
    nodepool_result: {phase: plan}
  when: __nodepool_hooks[__nodepool_hook] | default('', true) | length > 0
