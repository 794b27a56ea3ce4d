description: An egress host is a namespace and a name, where a dot is the caller's own namespace even in the root namespace's Sidecar.
workloads:
  own: {namespace: shop}
  whole-bank: {namespace: shop}
  by-suffix: {namespace: shop}
  everything: {namespace: shop}
  nothing: {namespace: shop}
  cart: {namespace: shop, ports: {8080: http, 5432: tcp}}
  ledger: {namespace: bank, ports: {8080: http, 5432: tcp}}
  stock: {namespace: depot, ports: {8080: http, 5432: tcp}}
requests:
# The policy admits exactly the calls that arrive over mTLS.
- from: [own, whole-bank, by-suffix, everything, nothing]
  to: ["cart:8080", "cart:5432", "ledger:8080", "ledger:5432", "stock:8080", "stock:5432"]
  expect: deny
  except:
  - {from: own, to: cart, expect: allow}
  - {from: whole-bank, to: ledger, expect: allow}
  - {from: by-suffix, to: stock, expect: allow}
  - {from: everything, expect: allow}
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: default, namespace: istio-system}
spec:
  egress: [{hosts: ["./*"]}]
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: whole-bank, namespace: shop}
spec:
  workloadSelector: {labels: {app: whole-bank}}
  egress: [{hosts: ["bank/*"]}]
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: by-suffix, namespace: shop}
spec:
  workloadSelector: {labels: {app: by-suffix}}
  egress: [{hosts: ["*/*.depot.svc.cluster.local"]}]
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: everything, namespace: shop}
spec:
  workloadSelector: {labels: {app: everything}}
  egress: [{hosts: ["*/*"]}]
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: nothing, namespace: shop}
spec:
  workloadSelector: {labels: {app: nothing}}
  egress: [{hosts: ["~/*"]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: any-identity, namespace: istio-system}
spec:
  rules:
  - from: [{source: {principals: ["*"]}}]
