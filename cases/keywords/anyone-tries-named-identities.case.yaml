description: "`anyone` has a caller for each principal, namespace, account and wildcard that the target's policies name."
namespace: shop
workloads: {web: {}, orders: {}}
requests:
- from: anyone
  to: orders
  expect: {verdict: deny, policy: none}
  except:
  - {from: [web, old/debug], expect: {verdict: allow, rule: 0}}
  - {from: [partner/stranger, team-stranger/stranger], expect: {verdict: allow, rule: 1}}
  - {from: stranger/auditor, expect: {verdict: allow, rule: 2}}
  - {from: shop/importer, expect: {verdict: allow, rule: 3}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: orders}
spec:
  selector: {matchLabels: {app: orders}}
  rules:
  - from: [{source: {principals: [cluster.local/ns/shop/sa/web, cluster.local/ns/old/sa/debug]}}]
  - from: [{source: {namespaces: [partner, team-*], notNamespaces: [team-red]}}]
  - when: [{key: source.principal, values: ["*/sa/auditor"]}]
  - from: [{source: {serviceAccounts: [importer]}}]
