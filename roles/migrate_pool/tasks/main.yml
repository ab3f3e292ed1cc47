---
- name: Plan
  ansible.builtin.import_role:
    name: bluegreen.nodepool.plan
    rolespec_validate: false

- name: End with the plan, where it leads nowhere
  ansible.builtin.meta: end_role
  when: nodepool_result.next | default('') is none and nodepool_fail_on is not defined

- name: Keep what the plan has met of nodepool_fail_on
  ansible.builtin.set_fact:
    __nodepool_plan_fails_on: "{{ nodepool_result.fails_on }}"
  when: nodepool_fail_on is defined

- name: Go where the plan leads
  ansible.builtin.include_tasks: phases.yml
  when: nodepool_result.next is not none

# A fleet's job judges that in its own report.
- name: Fail as nodepool_fail_on asks
  ansible.builtin.fail:
    msg: "The run ended as {{ nodepool_result.outcome }}, and fails as nodepool_fail_on asks, for: {{ __nodepool_met | join(', ') }}."
  vars:
    __nodepool_met: "{{ (__nodepool_plan_fails_on + nodepool_result.fails_on | default([])) | unique }}"
  when: nodepool_fail_on is defined and __nodepool_options is not defined and __nodepool_met | length > 0
