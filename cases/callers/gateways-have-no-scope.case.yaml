description: A Sidecar resource does not narrow a gateway, which still calls with mTLS.
workloads:
  door: {kind: gateway, namespace: edge, ports: {80: http}}
  tool: {namespace: edge}
  web: {}
requests:
- {from: unmeshed, via: "door:80", to: web, expect: allow}
- {from: tool, to: web, expect: {verdict: refused, at: web}}
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: default, namespace: edge}
spec:
  egress: [{hosts: ["./*"]}]
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  mtls: {mode: STRICT}
