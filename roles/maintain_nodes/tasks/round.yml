---
# Apart from batch.yml, since a task that is skipped would overwrite the result that ends the loop.
- name: Maintain a batch
  ansible.builtin.include_tasks: batch.yml
  when: __nodepool_round == 0 or __nodepool_work.machines | length > 0
