---
- name: Bring about pool {{ nodepool_request.name }}
  bluegreen.nodepool.node_pool:
    name: "{{ nodepool_request.name }}"
    state: "{{ nodepool_request.state | default('present') }}"
    like: "{{ nodepool_request.like | default(omit) }}"
    spec: "{{ nodepool_request.spec | default({}) }}"
    use_variables: true
  vars:
    # Null keeps a migration's variables out. As an option of the task, ansible-core 2.18 would turn it into text.
    __nodepool_options: "{{ {'size': none, 'machine_type': none, 'version': none} | combine(nodepool_request) }}"
  register: nodepool_result

- name: Run tasks on the pool's hosts, then ask again
  ansible.builtin.include_role: {name: bluegreen.nodepool.common, tasks_from: resume}
  vars:
    __nodepool_paused: {role: manage_pool, file: main, result: nodepool_result}
  when: nodepool_result.host_tasks is defined
