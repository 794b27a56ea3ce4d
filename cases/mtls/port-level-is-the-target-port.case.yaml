description: The port under portLevelMtls is the container's, so naming the Service port changes nothing.
workloads:
  by-service-port: {ports: {80: {protocol: http, targetPort: 3000}}}
  by-target-port: {ports: {80: {protocol: http, targetPort: 3000}}}
requests:
- {from: unmeshed, to: by-service-port, expect: {verdict: refused, at: by-service-port}}
- {from: unmeshed, to: by-target-port, expect: allow}
- {from: shop/web, to: everywhere, expect: allow}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: by-service-port}
spec:
  selector: {matchLabels: {app: by-service-port}}
  mtls: {mode: STRICT}
  portLevelMtls: {80: {mode: PERMISSIVE}}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: by-target-port}
spec:
  selector: {matchLabels: {app: by-target-port}}
  mtls: {mode: STRICT}
  portLevelMtls: {3000: {mode: PERMISSIVE}}
