---
- name: Watch health while blue stays, empty
  vars:
    __nodepool_phase: soak
  block:
    - name: Before the phase
      ansible.builtin.import_role: {name: bluegreen.nodepool.common, tasks_from: before}

    - name: Phase soak
      bluegreen.nodepool.migration:
        phase: soak
        use_variables: true
      register: nodepool_result

    - name: After the phase
      ansible.builtin.import_role: {name: bluegreen.nodepool.common, tasks_from: after}
