---
- name: Delete blue
  vars:
    __nodepool_phase: retire
  block:
    - name: Before the phase
      ansible.builtin.import_role: {name: bluegreen.nodepool.common, tasks_from: before}

    - name: Phase retire
      bluegreen.nodepool.node_pool:
        state: absent
        migration: {}
        use_variables: true
      register: nodepool_result
      vars: {__nodepool_fails_later: true}

    - name: After the phase
      ansible.builtin.import_role: {name: bluegreen.nodepool.common, tasks_from: after}
