---
- name: Make all that was stopped safe
  vars:
    __nodepool_phase: hold
  block:
    - name: Before the phase
      ansible.builtin.import_role: {name: bluegreen.nodepool.common, tasks_from: before}

    - name: Phase hold
      bluegreen.nodepool.migration:
        phase: hold
        use_variables: true
      register: nodepool_result

    - name: After the phase
      ansible.builtin.import_role: {name: bluegreen.nodepool.common, tasks_from: after}
  always:
    - name: Tell AWX how it ended
      ansible.builtin.import_role: {name: bluegreen.nodepool.common, tasks_from: outcome}
