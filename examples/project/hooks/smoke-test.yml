---
- name: See that the shop answers from its new nodes
  ansible.builtin.uri:
    url: "{{ nodepool_gates[0].url }}"
  delegate_to: localhost
