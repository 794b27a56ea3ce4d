description: A Gateway target selects the pods that carry its name as their gateway-name label, in the policy's own namespace.
namespace: shop
workloads:
  public: {kind: gateway, labels: {gateway.networking.k8s.io/gateway-name: public}, ports: {80: http}}
  private: {kind: gateway, labels: {gateway.networking.k8s.io/gateway-name: private}, ports: {80: http}}
  namesake: {kind: gateway, namespace: bank, labels: {gateway.networking.k8s.io/gateway-name: public}, ports: {80: http}}
  classic: {kind: gateway, labels: {app: public}, ports: {80: http}}
  web: {}
requests:
- from: unmeshed
  via: ["public:80", "private:80", "namesake:80", "classic:80"]
  to: web
  path: [/one, /both, /legacy, /root, /other]
  expect: allow
  except:
  - {via: "public:80", path: [/one, /both], expect: {verdict: deny, at: public}}
  - {via: "private:80", path: [/both, /legacy], expect: {verdict: deny, at: private}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: one}
spec:
  action: DENY
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: public}]
  rules:
  - to: [{operation: {paths: [/one]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: both}
spec:
  action: DENY
  targetRefs:
  - {group: gateway.networking.k8s.io, kind: Gateway, name: public}
  - {group: gateway.networking.k8s.io, kind: Gateway, name: private}
  rules:
  - to: [{operation: {paths: [/both]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: legacy}
spec:
  action: DENY
  targetRef: {group: gateway.networking.k8s.io, kind: Gateway, name: private}
  rules:
  - to: [{operation: {paths: [/legacy]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: root, namespace: istio-system}
spec:
  action: DENY
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: public}]
  rules:
  - to: [{operation: {paths: [/root]}}]
