description: Even a negated HTTP-only field drops its ALLOW rule on a TCP port, although a connection has nothing that it excludes.
workloads: {web: {ports: {8080: http, 5432: tcp}}}
requests:
- from: [hosts/a, methods/a, paths/a, users/a, header/a, principal/a, audience/a, presenter/a, claim/a, ports/a]
  to: everywhere
  expect: allow
  except:
  - {to: "web:5432", expect: {verdict: deny, policy: none}}
  - {from: ports/a, expect: {verdict: allow, rule: 9}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: negations}
spec:
  rules:
  - {from: [{source: {namespaces: [hosts]}}], to: [{operation: {notHosts: [a.test]}}]}
  - {from: [{source: {namespaces: [methods]}}], to: [{operation: {notMethods: [PUT]}}]}
  - {from: [{source: {namespaces: [paths]}}], to: [{operation: {notPaths: [/a]}}]}
  - {from: [{source: {namespaces: [users], notRequestPrincipals: ["*"]}}]}
  - {from: [{source: {namespaces: [header]}}], when: [{key: "request.headers[x-a]", notValues: [a]}]}
  - {from: [{source: {namespaces: [principal]}}], when: [{key: request.auth.principal, notValues: [a/b]}]}
  - {from: [{source: {namespaces: [audience]}}], when: [{key: request.auth.audiences, notValues: [a]}]}
  - {from: [{source: {namespaces: [presenter]}}], when: [{key: request.auth.presenter, notValues: [a]}]}
  - {from: [{source: {namespaces: [claim]}}], when: [{key: "request.auth.claims[a]", notValues: [a]}]}
  - {from: [{source: {namespaces: [ports]}}], to: [{operation: {notPorts: ["22"]}}]}
