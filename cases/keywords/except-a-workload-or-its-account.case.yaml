description: An exception for a workload leaves the others on its account alone, and one for the account covers them all.
namespace: shop
workloads: {web: {serviceAccount: apps}, batch: {serviceAccount: apps, ip: 10.0.0.9}, orders: {}, stock: {}}
requests:
- {from: [web, batch], to: orders, expect: deny, except: [{from: web, expect: allow}]}
- {from: anyone, to: stock, expect: deny, except: [{from: shop/apps, expect: allow}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: orders}
spec:
  selector: {matchLabels: {app: orders}}
  rules: [{from: [{source: {serviceAccounts: [apps], notIpBlocks: [10.0.0.9]}}]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: stock}
spec:
  selector: {matchLabels: {app: stock}}
  rules: [{from: [{source: {serviceAccounts: [apps]}}]}]
