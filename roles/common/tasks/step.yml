---
# The connection is set on the task: a play's would follow delegate_to, and run a host's tasks on the controller.
- name: Phase {{ __nodepool_phase }}
  bluegreen.nodepool.migration:
    phase: "{{ __nodepool_phase }}"
    reason: "{{ __nodepool_reason | default(omit) }}"
    use_variables: true
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    ansible_pipelining: true
  register: nodepool_result

- name: Run tasks on the pool's hosts, then ask again
  ansible.builtin.include_tasks: host_tasks.yml
  when: nodepool_result.host_tasks is defined
