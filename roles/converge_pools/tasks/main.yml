---
- name: Plan
  ansible.builtin.import_tasks: plan.yml

- name: Converge
  ansible.builtin.include_tasks: run.yml
  when: not ansible_check_mode and __nodepool_plan.todo | length > 0
