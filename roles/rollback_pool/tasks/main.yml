---
- name: Go back to blue
  vars:
    __nodepool_phase: rollback
  block:
    - name: Before the phase
      ansible.builtin.import_role: {name: bluegreen.nodepool.common, tasks_from: before}

    - name: Phase rollback
      bluegreen.nodepool.migration:
        phase: rollback
        use_variables: true
      register: nodepool_result
      vars: {__nodepool_fails_later: true}

    - name: After the phase
      ansible.builtin.import_role: {name: bluegreen.nodepool.common, tasks_from: after}
  always:
    - name: Tell AWX how it ended
      ansible.builtin.import_role: {name: bluegreen.nodepool.common, tasks_from: outcome}
