---
- name: Run the hook after the phase
  ansible.builtin.include_tasks: hook.yml
  vars:
    __nodepool_hook: after_{{ __nodepool_phase }}
  when:
    - __nodepool_hooks['after_' ~ __nodepool_phase] | default('', true) | length > 0
    - nodepool_result.host_tasks is not defined

- name: Run tasks on the pool's hosts, then the phase again
  ansible.builtin.include_tasks: resume.yml
  vars:
    __nodepool_paused: {role: "{{ __nodepool_role }}", file: main, result: nodepool_result, guarded: true}
  when: nodepool_result.host_tasks is defined
