description: A PeerAuthentication with a selector does nothing in the root namespace, not even to workloads there.
workloads:
  in-root: {namespace: istio-system, labels: {app: web}}
  in-shop: {namespace: shop, labels: {app: web}}
  in-bank: {namespace: bank, labels: {app: web}}
requests:
- {from: unmeshed, to: [in-root, in-shop], expect: allow}
- {from: unmeshed, to: in-bank, expect: refused}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: web, namespace: istio-system}
spec:
  selector: {matchLabels: {app: web}}
  mtls: {mode: STRICT}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: web, namespace: bank}
spec:
  selector: {matchLabels: {app: web}}
  mtls: {mode: STRICT}
