---
# A play in which a whole wave fails would end the run before its report. So a failure is noted, and raised at the end.
- name: Note the failure
  ansible.builtin.set_fact:
    __nodepool_outcome:
      outcome: "{{ ansible_failed_result.outcome | default('') }}"
      failure: >-
        {{ ansible_failed_result.results | default([]) | select('failed') | map(attribute='msg', default='') | join(__nodepool_newline)
           or ansible_failed_result.msg | default('', true) or 'A task failed; its output is above.' }}
  vars:
    __nodepool_newline: "\n"
