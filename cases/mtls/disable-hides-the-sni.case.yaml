description: A DISABLE port does not inspect TLS, so a DENY on the SNI stops nothing there.
workloads: {permissive: {ports: {8443: tls}}, disabled: {ports: {8443: tls}}}
requests:
- from: unmeshed
  to: everywhere
  sni: [admin.example.test, www.example.test]
  expect: allow
  except: [{to: permissive, sni: admin.example.test, expect: deny}]
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: disabled}
spec:
  selector: {matchLabels: {app: disabled}}
  mtls: {mode: DISABLE}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin}
spec:
  action: DENY
  rules:
  - when: [{key: connection.sni, values: [admin.example.test]}]
