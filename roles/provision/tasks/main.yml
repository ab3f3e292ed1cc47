---
- name: Create green
  vars:
    __nodepool_phase: provision
  block:
    - name: Before the phase
      ansible.builtin.import_role: {name: bluegreen.nodepool.common, tasks_from: before}

    - name: Phase provision
      bluegreen.nodepool.node_pool:
        state: present
        migration: {}
        use_variables: true
      register: nodepool_result
      failed_when: nodepool_result.failed | default(false) and nodepool_result.brief is not defined

    - name: After the phase
      ansible.builtin.import_role: {name: bluegreen.nodepool.common, tasks_from: after}
