description: A DestinationRule is taken from the caller's namespace, else the Service's, else the root namespace, and never from a fourth.
workloads:
  ledger: {namespace: bank}
  stock: {namespace: depot}
  bench: {namespace: lab}
requests:
# The policy admits exactly the calls that arrive over mTLS.
- {from: shop/cli, to: ledger, expect: deny}
- {from: yard/cli, to: ledger, expect: allow}
- {from: shop/cli, to: stock, expect: allow}
- {from: yard/cli, to: stock, expect: deny}
- {from: [shop/cli, yard/cli], to: bench, expect: allow}
- {from: bank/cli, to: bench, expect: deny}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: ledger, namespace: shop}
spec:
  host: ledger.bank.svc.cluster.local
  trafficPolicy: {tls: {mode: DISABLE}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: ledger, namespace: bank}
spec:
  host: ledger.bank.svc.cluster.local
  trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: ledger, namespace: istio-system}
spec:
  host: ledger.bank.svc.cluster.local
  trafficPolicy: {tls: {mode: DISABLE}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: stock, namespace: shop}
spec:
  host: stock.depot.svc.cluster.local
  trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: stock, namespace: istio-system}
spec:
  host: stock.depot.svc.cluster.local
  trafficPolicy: {tls: {mode: DISABLE}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: bench, namespace: bank}
spec:
  host: bench.lab.svc.cluster.local
  trafficPolicy: {tls: {mode: DISABLE}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: any-identity, namespace: istio-system}
spec:
  rules:
  - from: [{source: {principals: ["*"]}}]
