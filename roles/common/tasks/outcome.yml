---
- name: Pass the outcome on as an artifact
  ansible.builtin.set_stats:
    data:
      nodepool: "{{ {inventory_hostname: __nodepool_told} }}"
  vars:
    __nodepool_told: >-
      {{ nodepool_result | dict2items | selectattr('key', 'in', ['outcome', 'plan', 'terms', 'report', 'summary']) | items2dict }}
  when: nodepool_result.outcome is defined

- name: Go on, where there are no hooks
  ansible.builtin.meta: end_role
  when: not __nodepool_has_hooks | bool

- name: Run the hook on_failure
  ansible.builtin.include_tasks: hook_file.yml
  vars:
    __nodepool_hook: on_failure
  when:
    - nodepool_result.outcome | default('') in ['held', 'rolled_back']
    - nodepool_result is failed or nodepool_result is changed
    - __nodepool_hooks.on_failure | default('', true) | length > 0
