description: "`anyone` calls from each address range that the target's policies name, outside the narrower ranges within it."
namespace: shop
workloads: {web: {}, orders: {}}
requests:
- from: anyone
  to: orders
  expect: deny
  except:
  - {ip: 10.0.1.0, expect: {verdict: allow, rule: 0}}
  - {from: web, ip: 172.16.0.1, expect: {verdict: allow, rule: 1}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: orders}
spec:
  selector: {matchLabels: {app: orders}}
  rules:
  - from: [{source: {ipBlocks: [10.0.0.0/8], notIpBlocks: [10.0.0.0/24]}}]
  - from: [{source: {serviceAccounts: [web], ipBlocks: [172.16.0.0/12]}}]
