description: A mesh-wide DENY beats an ALLOW written for one workload and one caller.
workloads: {web: {ports: {8080: http, 5432: tcp}}}
requests:
- {from: lab/tester, to: everywhere, expect: {verdict: deny, policy: istio-system/no-lab}}
- {from: shop/tester, to: everywhere, expect: {verdict: allow, policy: default/testers}}
- {from: [shop/other, unmeshed], to: everywhere, expect: {verdict: deny, policy: none}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-lab, namespace: istio-system}
spec:
  action: DENY
  rules:
  - from: [{source: {namespaces: [lab]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: testers}
spec:
  selector: {matchLabels: {app: web}}
  rules:
  - from: [{source: {serviceAccounts: [lab/tester, shop/tester]}}]
