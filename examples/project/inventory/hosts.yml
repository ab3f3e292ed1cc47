---
clusters:
  hosts:
    shop-eu:
      nodepool_provider: ovh
      nodepool_context: shop-eu
      nodepool_blue: small
      nodepool_green: large
      nodepool_machine_type: b3-32
  vars:
    nodepool_soak: 1h
    nodepool_approve_before: [drain, retire]
    nodepool_report_dir: "{{ inventory_dir }}/../reports"
    nodepool_gates:
      - {name: shop, url: "{{ shop_url | default('https://shop.example.com') }}/health"}
    nodepool_hooks:
      after_drain: "{{ inventory_dir }}/../hooks/smoke-test.yml"
