---
- name: Take the lock for the hook
  bluegreen.nodepool.migration:
    phase: lock
    use_variables: true
  when: __nodepool_hook is match('before_(?!plan)') and not nodepool_result.locked | default(false)

- name: Tell the hook its phase
  ansible.builtin.set_fact:
    nodepool_result: "{{ nodepool_result | default({}) | combine({'phase': __nodepool_phase}) }}"
  when: __nodepool_hook is match('before_')

- name: Run the hook
  ansible.builtin.include_tasks: guarded.yml
  when: __nodepool_hook is match('before_') or nodepool_result | list | intersect(['by_hand', 'deferred', 'finished_before']) | length == 0

- name: Release the lock
  bluegreen.nodepool.migration:
    phase: release
    use_variables: true
  when: __nodepool_hook is match('after_') and nodepool_result.locked and nodepool_result.next is none
