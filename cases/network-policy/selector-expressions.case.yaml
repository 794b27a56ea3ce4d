description: Each operator of a selector, on a pod's labels and on its namespace's; NotIn also takes a pod that lacks the key.
namespace: shop
workloads:
  in: {}
  not-in: {}
  exists: {}
  lacks: {}
  by-team: {}
  gold: {labels: {tier: gold}}
  golden: {labels: {tier: golden}}
  plain: {labels: {x-tier: gold}}
  agent.ops: {}
  agent.lab: {}
requests:
- from: [gold, golden, plain, unmeshed]
  to: [in, not-in, exists, lacks]
  expect: refused
  except:
  - {from: gold, to: [in, exists], expect: allow}
  - {from: golden, to: [not-in, exists], expect: allow}
  - {from: plain, to: [not-in, lacks], expect: allow}
- {from: [agent.ops, ops/other], to: by-team, expect: allow}
- {from: [agent.lab, gold, unmeshed], to: by-team, expect: {verdict: refused, at: by-team, policy: by-team}}
---
apiVersion: v1
kind: Namespace
metadata: {name: ops, labels: {team: platform}}
---
apiVersion: v1
kind: Namespace
metadata: {name: lab, labels: {team: research}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: in}
spec:
  podSelector: {matchExpressions: [{key: app, operator: In, values: [in]}]}
  ingress: [{from: [{podSelector: {matchExpressions: [{key: tier, operator: In, values: [gold, silver]}]}}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: not-in}
spec:
  podSelector: {matchExpressions: [{key: app, operator: In, values: [not-in]}]}
  ingress: [{from: [{podSelector: {matchExpressions: [{key: tier, operator: NotIn, values: [gold]}]}}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: exists}
spec:
  podSelector: {matchExpressions: [{key: app, operator: In, values: [exists]}]}
  ingress: [{from: [{podSelector: {matchExpressions: [{key: tier, operator: Exists}]}}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: lacks}
spec:
  podSelector: {matchExpressions: [{key: app, operator: In, values: [lacks]}]}
  ingress: [{from: [{podSelector: {matchExpressions: [{key: tier, operator: DoesNotExist}]}}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: by-team}
spec:
  podSelector: {matchLabels: {app: by-team}}
  ingress: [{from: [{namespaceSelector: {matchLabels: {team: platform}}}]}]
