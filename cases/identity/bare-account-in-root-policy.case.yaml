description: In a mesh-wide policy a bare account belongs to the root namespace, not to the workload's.
namespace: shop
workloads: {orders: {ports: {8080: http, 5432: tcp}}}
requests:
- {from: istio-system/scraper, to: everywhere, expect: allow}
- {from: [shop/scraper, default/scraper], to: everywhere, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: scrapers, namespace: istio-system}
spec:
  rules:
  - from: [{source: {serviceAccounts: [scraper]}}]
