description: A DestinationRule's workloadSelector picks callers in its own namespace, and exportTo picks namespaces.
workloads:
  legacy: {namespace: bank, labels: {age: old}}
  modern: {namespace: bank}
  outsider: {namespace: shop, labels: {age: old}}
  tester: {namespace: lab}
  ledger: {namespace: bank}
  vault: {namespace: bank}
requests:
- from: [legacy, modern, outsider, tester]
  to: [ledger, vault]
  expect: allow
  except:
  - {from: legacy, to: ledger, expect: refused}
  - {from: outsider, to: vault, expect: refused}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: ledger, namespace: bank}
spec:
  host: ledger
  workloadSelector: {matchLabels: {age: old}}
  trafficPolicy: {tls: {mode: DISABLE}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: vault, namespace: bank}
spec:
  host: vault
  trafficPolicy: {tls: {mode: DISABLE}}
  exportTo: [shop]
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default, namespace: bank}
spec:
  mtls: {mode: STRICT}
