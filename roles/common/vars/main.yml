---
# A survey sends the hooks as text.
__nodepool_hooks: >-
  {{ nodepool_hooks | from_yaml | default({}, true) if nodepool_hooks | default({}) is string
     else nodepool_hooks | default({}, true) }}
__nodepool_hook_file: >-
  {{ lookup('ansible.builtin.first_found', files=[__nodepool_hooks[__nodepool_hook] | expanduser],
            paths=[inventory_dir | default('', true), playbook_dir, lookup('ansible.builtin.env', 'PWD')] | select | list) }}
__nodepool_given: "{{ __nodepool_host_tasks.variables }}"
__nodepool_role: "{{ __nodepool_phase ~ ('_pool' if __nodepool_phase in ['hold', 'rollback'] else '') }}"
__nodepool_host_tasks: "{{ lookup('ansible.builtin.vars', __nodepool_paused.result).host_tasks | default({}) }}"
# A skipped task costs a fork, and `meta` none. But an error in its condition would end every cluster's run, so this
# reads no value of the user's.
__nodepool_has_hooks: "{{ query('ansible.builtin.varnames', '^nodepool_hooks$') | length > 0 }}"
