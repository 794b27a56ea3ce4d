description: An HTTPS server sees the SNI and the host apart, so a DENY on one is passed by writing the name only in the other.
workloads:
  by-sni: {kind: gateway, ports: {443: https}}
  by-host: {kind: gateway, ports: {443: https}}
  web: {}
requests:
- from: unmeshed
  via: ["by-sni:443", "by-host:443"]
  to: web
  protocol: [http1, http2]
  sni: [admin.example.test, www.example.test]
  host: [admin.example.test, www.example.test, "admin.example.test:443"]
  expect: allow
  except:
  - {via: "by-sni:443", sni: admin.example.test, expect: {verdict: deny, at: by-sni}}
  - {via: "by-host:443", host: admin.example.test, expect: {verdict: deny, at: by-host}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-sni}
spec:
  selector: {matchLabels: {app: by-sni}}
  action: DENY
  rules:
  - when: [{key: connection.sni, values: [admin.example.test]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-host}
spec:
  selector: {matchLabels: {app: by-host}}
  action: DENY
  rules:
  - to: [{operation: {hosts: [admin.example.test]}}]
