description: An OPTIONAL_MUTUAL server with subjectAltNames refuses a client that has no certificate.
workloads:
  edge: {kind: gateway}
requests:
- from: [unmeshed, shop/web]
  to: [edge:443, edge:444]
  path: /
  expect: allow
  except:
  - {from: unmeshed, to: "edge:444", expect: refused}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: edge}
spec:
  selector: {app: edge}
  servers:
  - port: {number: 443, name: any-client, protocol: HTTPS}
    hosts: ["*"]
    tls: {mode: OPTIONAL_MUTUAL, credentialName: certificate}
  - port: {number: 444, name: named-client, protocol: HTTPS}
    hosts: ["*"]
    tls:
      mode: OPTIONAL_MUTUAL
      credentialName: certificate
      subjectAltNames: ["spiffe://cluster.local/ns/shop/sa/web"]
