description: Within a namespace the DestinationRule with the most specific host wins, but the caller's wildcard beats the Service's exact rule.
workloads:
  ledger: {namespace: bank}
  vault: {namespace: bank}
  stock: {namespace: depot}
requests:
# The policy admits exactly the calls that arrive over mTLS.
- {from: shop/cli, to: [ledger, stock], expect: deny}
- {from: shop/cli, to: vault, expect: allow}
- {from: yard/cli, to: everywhere, expect: allow}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: cluster, namespace: shop}
spec:
  host: "*.local"
  trafficPolicy: {tls: {mode: DISABLE}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: bank, namespace: shop}
spec:
  host: "*.bank.svc.cluster.local"
  trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}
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
metadata: {name: stock, namespace: depot}
spec:
  host: stock.depot.svc.cluster.local
  trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: any-identity, namespace: istio-system}
spec:
  rules:
  - from: [{source: {principals: ["*"]}}]
