description: Of several matching rules Envoy names the first in byte order, so rule 10 comes before rule 2 and web-2 before web.
workloads: {web: {}}
requests:
- {from: default/cli, to: web, path: /two-and-ten, expect: {verdict: allow, policy: default/web, rule: 10}}
- {from: default/cli, to: web, path: /two, expect: {verdict: allow, policy: default/web, rule: 2}}
- {from: default/cli, to: web, path: /both-policies, expect: {verdict: allow, policy: default/web-2, rule: 0}}
- {from: default/cli, to: web, path: /other, expect: {verdict: deny, policy: none}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: web}
spec:
  rules:
  - to: [{operation: {paths: [/both-policies]}}]
  - to: [{operation: {paths: [/1]}}]
  - to: [{operation: {paths: ["/two*"]}}]
  - to: [{operation: {paths: [/3]}}]
  - to: [{operation: {paths: [/4]}}]
  - to: [{operation: {paths: [/5]}}]
  - to: [{operation: {paths: [/6]}}]
  - to: [{operation: {paths: [/7]}}]
  - to: [{operation: {paths: [/8]}}]
  - to: [{operation: {paths: [/9]}}]
  - to: [{operation: {paths: ["*ten"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: web-2}
spec:
  rules:
  - to: [{operation: {paths: [/both-policies]}}]
