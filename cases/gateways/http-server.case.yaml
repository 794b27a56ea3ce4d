description: A plain HTTP server sees the request, but neither an SNI nor the identity of a meshed caller.
workloads:
  door: {kind: gateway, ports: {80: http}}
  web: {}
requests:
- from: [shop/web, unmeshed]
  via: door:80
  to: web
  protocol: [http1, http2]
  path: [/open, /by-identity, /by-sni]
  expect: {verdict: deny, status: 403, at: door}
  except: [{path: /open, expect: {verdict: allow, policy: default/door, rule: 0}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: door}
spec:
  selector: {matchLabels: {app: door}}
  rules:
  - to: [{operation: {paths: [/open]}}]
  - {to: [{operation: {paths: [/by-identity]}}], from: [{source: {principals: ["*"]}}]}
  - {to: [{operation: {paths: [/by-sni]}}], when: [{key: connection.sni, values: ["*"]}]}
