description: A dot in a namespace, an account or a principal's suffix is a dot, although Envoy gets a regular expression.
workloads: {by-namespace: {}, by-account: {}, by-suffix: {}}
requests:
- {from: shop/web.v1, to: [by-account, by-suffix], expect: allow}
- {from: [shop/web-v1, shop/webxv1], to: everywhere, expect: deny}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-namespace}
spec:
  selector: {matchLabels: {app: by-namespace}}
  rules:
  - from: [{source: {namespaces: [sh.p, "shop|bank", "[a-z]+"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-account}
spec:
  selector: {matchLabels: {app: by-account}}
  rules:
  - from: [{source: {serviceAccounts: [shop/web.v1]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-suffix}
spec:
  selector: {matchLabels: {app: by-suffix}}
  rules:
  - from: [{source: {principals: ["*/sa/web.v1"]}}]
