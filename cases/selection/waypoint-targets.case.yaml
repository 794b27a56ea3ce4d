description: A Service, ServiceEntry or GatewayClass target is for waypoints, so it guards neither a sidecar nor a gateway.
workloads:
  door: {kind: gateway, labels: {gateway.networking.k8s.io/gateway-name: door}, ports: {80: http}}
  web: {}
requests:
- {from: default/cli, to: web, expect: {verdict: allow, policy: none}}
- {from: unmeshed, via: "door:80", to: web, expect: {verdict: allow, policy: none}}
- {from: unmeshed, via: "door:80", to: web, path: /admin, expect: {verdict: deny, policy: default/by-gateway}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-service}
spec:
  action: DENY
  targetRefs:
  - {group: "", kind: Service, name: web}
  - {group: "", kind: Service, name: door}
  - {group: networking.istio.io, kind: ServiceEntry, name: web}
  rules:
  - {}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-class, namespace: istio-system}
spec:
  action: DENY
  targetRefs: [{group: gateway.networking.k8s.io, kind: GatewayClass, name: istio}]
  rules:
  - {}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-gateway}
spec:
  action: DENY
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: door}]
  rules:
  - to: [{operation: {paths: [/admin]}}]
