---
argument_specs:
  main:
    short_description: What the other roles share
    description:
      - Runs one phase between its hooks. It is private, and not meant to be called.
    options: {}
