---
# One task where nothing follows, since each that is skipped costs a fork.
- name: Follow the phase up
  ansible.builtin.include_tasks: follow_up.yml
  when: >-
    nodepool_result.brief is defined or nodepool_result.host_tasks is defined
    or __nodepool_hooks['after_' ~ __nodepool_phase] | default('', true) | length > 0
