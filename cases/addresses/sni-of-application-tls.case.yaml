description: A sidecar sees the application's own SNI, in lower case, only when no Istio mTLS wraps it.
workloads: {when: {ports: {8443: tls}}, not-when: {ports: {8443: tls}}}
requests:
- from: unmeshed
  to: everywhere
  sni: [db.example.test, DB.Example.test, eu.shard.test, replica-2.example.test]
  expect: allow
  except: [{to: not-when, expect: deny}]
- from: unmeshed
  to: everywhere
  sni: [db.example.tests, mydb.example.test, shard.test, upper.example.test]
  expect: deny
  except: [{to: not-when, expect: allow}]
- {from: shop/web, to: everywhere, sni: db.example.test, expect: deny, except: [{to: not-when, expect: allow}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: when}
spec:
  selector: {matchLabels: {app: when}}
  rules:
  - when: [{key: connection.sni, values: [db.example.test, "*.shard.test", "replica-*", UPPER.example.test]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: not-when}
spec:
  selector: {matchLabels: {app: not-when}}
  rules:
  - when: [{key: connection.sni, notValues: [db.example.test, "*.shard.test", "replica-*", UPPER.example.test]}]
