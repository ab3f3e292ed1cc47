---
- name: Work up to the end of the first migration
  ansible.builtin.import_tasks: step.yml

- name: Go on after each migration
  ansible.builtin.include_role: {name: bluegreen.nodepool.common, tasks_from: rounds}
  vars:
    __nodepool_rounds:
      role: converge_pools
      file: step
      # A pool may have a migration to finish, and then a newer revision.
      most: "{{ 2 * __nodepool_plan.todo | length }}"
      more: >-
        {{ __nodepool_work.migrations | default([]) | length > 0
           and (nodepool_result.summary.state | default('') == 'finished' or nodepool_result.finished_before is defined) }}
  when: __nodepool_rounds.more | bool
