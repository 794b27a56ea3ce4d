description: On a TCP port each HTTP-only field and its negation vanish from a DENY, which then stops its whole source.
workloads: {db: {ports: {5432: tcp}}}
requests:
- from: [hosts/a, not-hosts/a, methods/a, not-methods/a, paths/a, not-paths/a, users/a, not-users/a]
  to: db
  expect: {verdict: deny, policy: default/fields}
- from: [header/a, not-header/a, principal/a, audience/a, presenter/a, claim/a]
  to: db
  expect: {verdict: deny, policy: default/conditions}
- {from: [other/a, unmeshed], to: db, expect: allow}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: fields}
spec:
  action: DENY
  rules:
  - {from: [{source: {namespaces: [hosts]}}], to: [{operation: {hosts: [a.test]}}]}
  - {from: [{source: {namespaces: [not-hosts]}}], to: [{operation: {notHosts: ["*"]}}]}
  - {from: [{source: {namespaces: [methods]}}], to: [{operation: {methods: [PUT]}}]}
  - {from: [{source: {namespaces: [not-methods]}}], to: [{operation: {notMethods: ["*"]}}]}
  - {from: [{source: {namespaces: [paths]}}], to: [{operation: {paths: ["/a/{*}"]}}]}
  - {from: [{source: {namespaces: [not-paths]}}], to: [{operation: {notPaths: ["*"]}}]}
  - {from: [{source: {namespaces: [users], requestPrincipals: ["*"]}}]}
  - {from: [{source: {namespaces: [not-users], notRequestPrincipals: ["*"]}}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: conditions}
spec:
  action: DENY
  rules:
  - {from: [{source: {namespaces: [header]}}], when: [{key: "request.headers[x-a]", values: [a]}]}
  - {from: [{source: {namespaces: [not-header]}}], when: [{key: "request.headers[x-a]", notValues: [a]}]}
  - {from: [{source: {namespaces: [principal]}}], when: [{key: request.auth.principal, values: [a/b]}]}
  - {from: [{source: {namespaces: [audience]}}], when: [{key: request.auth.audiences, values: [a]}]}
  - {from: [{source: {namespaces: [presenter]}}], when: [{key: request.auth.presenter, values: [a]}]}
  - {from: [{source: {namespaces: [claim]}}], when: [{key: "request.auth.claims[a]", values: [a]}]}
