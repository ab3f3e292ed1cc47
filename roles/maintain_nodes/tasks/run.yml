---
# A loop, since includes cannot nest as deep as a large cluster has batches. There is at most one batch a node.
- name: Take each batch in turn
  ansible.builtin.include_tasks: round.yml
  loop: "{{ range([__nodepool_plan.planned_machines | length, 1] | max) | list }}"
  loop_control:
    loop_var: __nodepool_round

- name: Wait for the workloads to recover
  bluegreen.nodepool.node_maintenance:
    phase: finish
    use_variables: true
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    ansible_pipelining: true
  register: __nodepool_last
  when: __nodepool_work.machines | length > 0

- name: Note what is left
  ansible.builtin.set_fact:
    __nodepool_work: "{{ __nodepool_last }}"
  when: __nodepool_last is not skipped
