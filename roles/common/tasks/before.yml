---
- name: Go on, where there are no hooks
  ansible.builtin.meta: end_role
  when: not __nodepool_has_hooks | bool

- name: Run the hook before the phase
  ansible.builtin.include_tasks: hook.yml
  vars:
    __nodepool_hook: before_{{ __nodepool_phase }}
  when:
    - __nodepool_hooks['before_' ~ __nodepool_phase] | default('', true) | length > 0
    - __nodepool_paused is not defined or nodepool_result.host_tasks is not defined
