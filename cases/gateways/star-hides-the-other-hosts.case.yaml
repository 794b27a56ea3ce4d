description: A TLS server that has the host * gets only the names that no other server covers, whatever else it lists.
workloads:
  edge: {kind: gateway}
requests:
- from: unmeshed
  to: edge:443
  host: [shop.example.test, other.test]
  expect: allow
  except:
  - {host: shop.example.test, expect: refused}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: edge}
spec:
  selector: {app: edge}
  servers:
  - port: {number: 443, name: open, protocol: HTTPS}
    hosts: [shop.example.test, "*"]
    tls: {mode: SIMPLE, credentialName: certificate}
  - port: {number: 443, name: guarded, protocol: HTTPS}
    hosts: ["*.example.test"]
    tls: {mode: MUTUAL, credentialName: certificate}
