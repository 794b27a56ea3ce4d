description: Several CUSTOM policies may share one provider, and a denial names the rule that sent the request there.
mesh:
  extensionProviders:
  - {name: authz, envoyExtAuthzHttp: {service: authz.auth.svc.cluster.local, port: 8000}}
workloads: {web: {}}
requests:
- {from: unmeshed, to: web, ip: 203.0.113.7, authorizer: deny, expect: {verdict: deny, policy: istio-system/outsiders, rule: 0}}
- {from: unmeshed, to: web, method: PUT, authorizer: deny, expect: {verdict: deny, policy: default/risky, rule: 0}}
- {from: unmeshed, to: web, headers: {x-debug: full}, authorizer: deny, expect: {verdict: deny, policy: default/risky, rule: 1}}
- {from: unmeshed, to: web, method: PUT, ip: 203.0.113.7, expect: {verdict: allow, authorizerCalled: true}}
- {from: unmeshed, to: web, authorizer: deny, expect: {verdict: allow, authorizerCalled: false}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: outsiders, namespace: istio-system}
spec:
  action: CUSTOM
  provider: {name: authz}
  rules:
  - from: [{source: {notIpBlocks: [192.0.2.0/24]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: risky}
spec:
  action: CUSTOM
  provider: {name: authz}
  rules:
  - to: [{operation: {notMethods: [GET]}}]
  - when: [{key: "request.headers[x-debug]", values: ["*"]}]
