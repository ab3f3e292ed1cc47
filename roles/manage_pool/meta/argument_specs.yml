---
argument_specs:
  main:
    short_description: Create, change or delete one pool
    description:
      - Calls M(bluegreen.nodepool.node_pool), and runs the joins and resets that bare metal needs and a module cannot.
      - The provider and the connection come from the variables C(nodepool_OPTION).
    options:
      nodepool_request:
        description: The pool, as the options of that module.
        type: dict
        required: true
        options:
          name: {description: The pool's name., type: str, required: true}
          state: {description: Whether it should exist., type: str, choices: [present, absent]}
          like: {description: A pool to copy., type: str}
          size: {description: The number of nodes., type: int}
          machine_type: {description: The machine type., type: str}
          version: {description: The Kubernetes version., type: str}
          spec: {description: Further fields of the provider's., type: dict}
