---
- name: Maintain the first batch
  ansible.builtin.import_tasks: batch.yml

- name: Maintain each further batch
  ansible.builtin.include_role: {name: bluegreen.nodepool.common, tasks_from: rounds}
  vars:
    __nodepool_rounds:
      role: maintain_nodes
      file: batch
      # Nodes that join meanwhile must not keep the run going for ever.
      most: "{{ __nodepool_plan.planned_machines | length - 1 }}"
      more: "{{ __nodepool_work.machines | length > 0 }}"
  when: __nodepool_rounds.more | bool

- name: Wait for the workloads to recover
  bluegreen.nodepool.node_maintenance:
    phase: finish
    use_variables: true
  register: __nodepool_last
  when: __nodepool_work.machines | length > 0

- name: Note what is left
  ansible.builtin.set_fact:
    __nodepool_work: "{{ __nodepool_last }}"
  when: __nodepool_last is not skipped
