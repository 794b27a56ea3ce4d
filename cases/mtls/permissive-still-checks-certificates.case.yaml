description: PERMISSIVE accepts plaintext, but a caller that starts Istio mTLS must finish it with a good certificate.
workloads: {web: {ports: {8080: http, 9090: grpc, 5432: tcp, 7000: auto}}}
requests:
- {from: [shop/web, unmeshed], to: everywhere, expect: allow}
- {from: shop/web, to: everywhere, cert: [expired, untrusted, none], expect: {verdict: refused, at: web}}
- {from: island.test/ns/shop/sa/web, to: everywhere, expect: {verdict: refused, at: web}}
