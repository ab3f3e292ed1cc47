---
- name: Go on, where nothing follows the phase
  ansible.builtin.meta: end_role
  when: not (nodepool_result.brief is defined or nodepool_result.host_tasks is defined or __nodepool_has_hooks | bool)

# The plan has just been shown. Had its own task failed, Ansible would print all of it again, and as JSON.
- name: Stop at the blockers above
  ansible.builtin.fail:
    msg: "{{ nodepool_result.brief }}"
  when: nodepool_result.brief is defined

- name: Run the hook after the phase
  ansible.builtin.include_tasks: hook.yml
  vars:
    __nodepool_hook: after_{{ __nodepool_phase }}
  when:
    - nodepool_result.host_tasks is not defined
    - __nodepool_hooks['after_' ~ __nodepool_phase] | default('', true) | length > 0

- name: Run tasks on the pool's hosts, then the phase again
  ansible.builtin.include_tasks: resume.yml
  vars:
    __nodepool_paused: {role: "{{ __nodepool_role }}", file: main, result: nodepool_result, guarded: true}
  when: nodepool_result.host_tasks is defined
