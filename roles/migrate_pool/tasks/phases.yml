---
- name: Migrate
  block:
    - name: Take the first batch
      ansible.builtin.import_tasks: batch.yml

    - name: Go on with the further batches of a surge or a hand-over
      ansible.builtin.include_role: {name: bluegreen.nodepool.common, tasks_from: rounds}
      vars:
        __nodepool_rounds:
          role: migrate_pool
          file: batch
          most: "{{ nodepool_result.batches | default(1) }}"
          more: "{{ nodepool_result.next == 'provision' }}"
      when: __nodepool_rounds.more | bool
  always:
    - name: Tell AWX how it ended
      ansible.builtin.import_role: {name: bluegreen.nodepool.common, tasks_from: outcome}
