---
# A play in which a whole wave fails would end the run before its report. So a failure is noted, and raised at the end.
- name: Note the failure
  ansible.builtin.set_fact:
    __nodepool_outcome:
      outcome: "{{ __nodepool_failed.outcome | default('') }}"
      failure: >-
        {{ ansible_failed_result.results | default([]) | select('failed') | map(attribute='msg', default='') | join(__nodepool_newline)
           or __nodepool_failed.msg | default('', true) or 'A task failed; its output is above.' }}
  vars:
    # A blocked phase fails with its brief.
    __nodepool_failed: >-
      {{ nodepool_result if nodepool_result.brief | default(none) == ansible_failed_result.msg | default('') else ansible_failed_result }}
    __nodepool_newline: "\n"
