---
# One phase, __nodepool_phase, between its hooks.
- name: Take the lock for the hook
  bluegreen.nodepool.migration:
    phase: lock
    use_variables: true
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    ansible_pipelining: true
  when:
    - __nodepool_hooks['before_' ~ __nodepool_phase] | default('', true) | length > 0
    - __nodepool_phase != 'plan'
    - not nodepool_result.locked | default(false)

- name: Hook before the phase
  ansible.builtin.include_tasks: guarded.yml
  vars:
    __nodepool_hook: before_{{ __nodepool_phase }}
  when: __nodepool_hooks['before_' ~ __nodepool_phase] | default('', true) | length > 0

- name: Run the phase
  ansible.builtin.import_tasks: step.yml

- name: Hook after the phase
  ansible.builtin.include_tasks: guarded.yml
  vars:
    __nodepool_hook: after_{{ __nodepool_phase }}
  when:
    - __nodepool_hooks['after_' ~ __nodepool_phase] | default('', true) | length > 0
    - nodepool_result.by_hand is not defined
    - not nodepool_result.finished_before | default(false)

- name: Release the lock
  bluegreen.nodepool.migration:
    phase: release
    use_variables: true
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    ansible_pipelining: true
  when: nodepool_result.locked and nodepool_result.next is none
