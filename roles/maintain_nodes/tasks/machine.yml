---
- name: Run the tasks, and stop at a failure
  block:
    - name: See that it is the node's machine
      ansible.builtin.import_tasks: identify.yml
      vars:
        __nodepool_machines: ["{{ nodepool_node }}"]

    - name: Run the tasks on {{ nodepool_node.host }}
      ansible.builtin.include_tasks:
        file: "{{ __nodepool_file }}"
        apply:
          delegate_to: "{{ nodepool_node.host }}"
          ignore_unreachable: "{{ __nodepool_dropped is defined }}"
          when: not __nodepool_dropped | default(false)
      # A loop of one, for the reason that the common role's guarded.yml gives.
      loop: ["{{ __nodepool_work.tasks_file }}"]
      loop_control:
        loop_var: __nodepool_file

    - name: Fail if the connection has dropped
      ansible.builtin.import_role: {name: bluegreen.nodepool.common, tasks_from: dropped}

    # A machine that is still restarting is left to its kubelet to report.
    - name: Read the boot id again
      ansible.builtin.raw: "{{ __nodepool_boot_id_command }}"
      delegate_to: "{{ nodepool_node.host }}"
      become: false
      changed_when: false
      failed_when: false
      ignore_unreachable: true
      register: __nodepool_reboot
      when: __nodepool_reach | bool
  rescue:
    - name: Leave the node cordoned
      bluegreen.nodepool.node_maintenance:
        phase: return
        name: "{{ nodepool_node.name }}"
        reason: The task "{{ ansible_failed_task.name }}" failed on {{ nodepool_node.host }}; its output is above.
        use_variables: true

- name: Return the node to service
  bluegreen.nodepool.node_maintenance:
    phase: return
    name: "{{ nodepool_node.name }}"
    boot_id: "{{ __nodepool_reboot.stdout_lines | last if __nodepool_reboot.rc | default(1) == 0 else '' }}"
    use_variables: true
