description: Two headless Services on one port share the caller's listener. The older takes TCP, and one that is sniffed takes HTTP.
namespace: shop
requests:
- {from: shop/web, to: db, protocol: tcp, expect: allow}
- {from: shop/web, to: db, protocol: http1, expect: {verdict: refused, status: 503}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Service
metadata: {name: db, creationTimestamp: "2024-01-02T00:00:00Z"}
spec: {clusterIP: None, selector: {app: db}, ports: [{name: web, port: 9000}]}
---
apiVersion: v1
kind: Service
metadata: {name: db-peers, creationTimestamp: "2024-01-01T00:00:00Z"}
spec: {clusterIP: None, selector: {app: db}, ports: [{name: tcp, port: 9000}]}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: db}
spec: {host: db, trafficPolicy: {tls: {mode: DISABLE}}}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default}
spec: {mtls: {mode: STRICT}}
