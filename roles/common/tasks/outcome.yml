---
- name: Pass the outcome on as an artifact
  ansible.builtin.set_stats:
    data:
      nodepool: "{{ {inventory_hostname: __nodepool_told} }}"
  vars:
    __nodepool_told: >-
      {{ nodepool_result | dict2items | selectattr('key', 'in', ['outcome', 'plan', 'terms', 'report', 'summary']) | items2dict }}
  when: nodepool_result.outcome is defined
