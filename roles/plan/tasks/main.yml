---
- name: Plan, and tell AWX of a blocked plan too
  block:
    - name: Say what a migration would do, and what blocks it
      ansible.builtin.import_role:
        name: bluegreen.nodepool.common
        rolespec_validate: false
      vars:
        __nodepool_phase: plan
  always:
    - name: Pass the plan on as an artifact
      ansible.builtin.set_stats:
        data:
          nodepool: "{{ {inventory_hostname: {'plan': nodepool_result.plan, 'report': nodepool_result.report | default({})}} }}"
      when: nodepool_result.plan is defined
