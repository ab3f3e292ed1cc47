---
- name: Move the workloads from blue to green
  vars:
    __nodepool_phase: drain
  block:
    - name: Before the phase
      ansible.builtin.import_role: {name: bluegreen.nodepool.common, tasks_from: before}

    - name: Phase drain
      bluegreen.nodepool.node_drain:
        migration: {}
        use_variables: true
      register: nodepool_result
      vars: {__nodepool_fails_later: true}

    - name: After the phase
      ansible.builtin.import_role: {name: bluegreen.nodepool.common, tasks_from: after}
