description: "From Istio 1.31 a MUTUAL server with insecureSkipVerify admits a client certificate that it cannot verify."
namespace: shop
workloads:
  orders: {}
requests:
- {from: shop/web, via: "edge:443", to: orders, cert: valid, expect: allow}
- {from: shop/web, via: "edge:443", to: orders, cert: untrusted, expect: refused, except: [{istio: ">=1.31.0", expect: allow}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: edge, namespace: shop}
spec:
  selector: {matchLabels: {app: edge}}
  template:
    metadata: {labels: {app: edge}}
    spec: {containers: [{name: istio-proxy, image: auto}]}
---
apiVersion: v1
kind: Service
metadata: {name: edge, namespace: shop}
spec:
  selector: {app: edge}
  ports: [{name: https, port: 443, targetPort: 8443}]
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: edge, namespace: shop}
spec:
  selector: {app: edge}
  servers: [{port: {number: 443, name: https-443, protocol: HTTPS}, hosts: ["*"], tls: {mode: MUTUAL, credentialName: c, insecureSkipVerify: true}}]
