description: A caller's Sidecar is the one that selects it, else its namespace's, else the root namespace's.
workloads:
  selected: {namespace: shop}
  neighbour: {namespace: shop}
  elsewhere: {namespace: lab}
  one: {namespace: bank}
  two: {namespace: bank}
  three: {namespace: bank}
requests:
# A host that is out of scope is called in plaintext, which STRICT refuses.
- from: [selected, neighbour, elsewhere]
  to: [one, two, three]
  expect: {verdict: refused, status: 503}
  except:
  - {from: selected, to: one, expect: allow}
  - {from: neighbour, to: two, expect: allow}
  - {from: elsewhere, to: three, expect: allow}
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: selected, namespace: shop}
spec:
  workloadSelector: {labels: {app: selected}}
  egress: [{hosts: [bank/one.bank.svc.cluster.local]}]
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: default, namespace: shop}
spec:
  egress: [{hosts: [bank/two.bank.svc.cluster.local]}]
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: default, namespace: istio-system}
spec:
  egress: [{hosts: [bank/three.bank.svc.cluster.local]}]
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default, namespace: bank}
spec:
  mtls: {mode: STRICT}
