---
- name: Plan
  ansible.builtin.import_role:
    name: bluegreen.nodepool.plan
    rolespec_validate: false

- name: Migrate
  ansible.builtin.import_tasks: batch.yml

- name: Pass the summary on as an artifact
  ansible.builtin.set_stats:
    data:
      nodepool: "{{ {inventory_hostname: {'summary': nodepool_result.summary}} }}"
  when: nodepool_result.summary is defined
