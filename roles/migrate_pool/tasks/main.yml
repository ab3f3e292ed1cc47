---
- name: Plan
  ansible.builtin.import_role:
    name: bluegreen.nodepool.plan
    rolespec_validate: false

- name: Migrate
  ansible.builtin.import_tasks: batch.yml

- name: Go on with the further batches of a hand-over
  ansible.builtin.include_role: {name: bluegreen.nodepool.common, tasks_from: rounds}
  vars:
    __nodepool_rounds:
      role: migrate_pool
      file: batch
      most: "{{ nodepool_result.batches | default(1) }}"
      more: "{{ nodepool_result.next == 'provision' }}"
  when: __nodepool_rounds.more | bool

- name: Pass the summary on as an artifact
  ansible.builtin.set_stats:
    data:
      nodepool: "{{ {inventory_hostname: {'summary': nodepool_result.summary}} }}"
  when: nodepool_result.summary is defined
