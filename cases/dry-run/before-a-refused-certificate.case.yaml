description: A dry run sees a connection whose TLS passes the sidecar, even if the caller then refuses the application's certificate.
workloads:
  orders: {ports: {8443: tls}}
requests:
- {from: shop/web, to: orders, expect: {verdict: refused, at: shop/web, dryRun: deny}}
- {from: unmeshed, to: orders, expect: {verdict: allow, dryRun: deny}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: orders}
spec:
  host: orders
  trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: no-mtls}
spec: {mtls: {mode: DISABLE}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata:
  name: allow-nothing
  annotations: {istio.io/dry-run: "true"}
spec: {}
