---
argument_specs:
  main:
    short_description: What the other roles share
    description:
      - Hooks, tasks for hosts, and the loop over batches. It is private, and not meant to be called.
    options: {}
