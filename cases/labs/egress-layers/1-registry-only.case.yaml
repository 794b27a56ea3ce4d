description: REGISTRY_ONLY stops a sidecar's calls to unknown hosts, and binds no pod without one.
mesh: {outboundTrafficPolicy: {mode: REGISTRY_ONLY}}
namespace: shop
workloads:
  web: {}
  cron: {kind: unmeshed}
  api.vendor.test: {kind: external, ports: {443: tls}}
  api.rival.test: {kind: external, ports: {443: tls}}
requests:
- {from: web, to: api.vendor.test, expect: refused}
- {from: cron, to: api.vendor.test, expect: allow}
