---
# Runs __nodepool_rounds.file of its role while its `more` holds, `most` times at most. A loop, since includes cannot
# nest as deep as a large cluster has batches.
- name: Take each round in turn
  ansible.builtin.include_tasks: round.yml
  loop: "{{ range(__nodepool_rounds.most | int) | list }}"
  loop_control:
    loop_var: __nodepool_round_of_{{ __nodepool_rounds.role }}
