---
# Apart from the loop, which would judge the condition for all its rounds before the first has run.
- name: Take a round
  ansible.builtin.include_role:
    name: bluegreen.nodepool.{{ __nodepool_rounds.role }}
    tasks_from: "{{ __nodepool_rounds.file }}"
  when: __nodepool_rounds.more | bool
