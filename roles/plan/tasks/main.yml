---
- name: Say what a migration would do, and what blocks it
  vars:
    __nodepool_phase: plan
  block:
    - name: Before the phase
      ansible.builtin.import_role: {name: bluegreen.nodepool.common, tasks_from: before}

    - name: Phase plan
      bluegreen.nodepool.migration:
        phase: plan
        use_variables: true
      register: nodepool_result
      vars: {__nodepool_fails_later: true}

    - name: After the phase
      ansible.builtin.import_role: {name: bluegreen.nodepool.common, tasks_from: after}
  always:
    - name: Tell AWX, of a blocked plan too
      ansible.builtin.import_role: {name: bluegreen.nodepool.common, tasks_from: outcome}
