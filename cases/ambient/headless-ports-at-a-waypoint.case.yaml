description: A headless Service's TLS port makes its waypoint read server names on that port number.
namespace: shop
requests:
- {from: shop/web, to: ["db:9000", peers], protocol: tls, sni: bad.test, expect: {verdict: deny, at: waypoint}}
- {from: shop/web, to: "db:9001", protocol: tls, sni: bad.test, expect: allow}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio.io/dataplane-mode: ambient, istio.io/use-waypoint: waypoint}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: waypoint, labels: {istio.io/waypoint-for: all}}
spec:
  gatewayClassName: istio-waypoint
  listeners: [{name: mesh, port: 15008, protocol: HBONE}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {serviceAccountName: db, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  selector: {app: db}
  ports: [{name: tcp-a, port: 9000}, {name: tcp-b, port: 9001}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: peers}
spec:
  selector: {matchLabels: {app: peers}}
  template:
    metadata: {labels: {app: peers}}
    spec: {serviceAccountName: peers, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Service
metadata: {name: peers}
spec:
  clusterIP: None
  selector: {app: peers}
  ports: [{name: tls, port: 9000}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-name}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]
  action: DENY
  rules: [{when: [{key: connection.sni, values: [bad.test]}]}]
