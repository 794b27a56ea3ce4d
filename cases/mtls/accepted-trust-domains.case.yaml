description: The handshake admits the mesh's domain, its aliases and those of its CA certificates, each only as a whole name.
mesh:
  trustDomain: north.test
  trustDomainAliases: [south.test]
  caCertificates: [{trustDomains: [partner.test]}]
workloads: {web: {ports: {8080: http, 5432: tcp}}}
requests:
- {from: [north.test/ns/shop/sa/web, south.test/ns/shop/sa/web, partner.test/ns/shop/sa/web], to: everywhere, expect: allow}
- {from: [north.test.eu/ns/shop/sa/web, far.north.test/ns/shop/sa/web, cluster.local/ns/shop/sa/web], to: everywhere, expect: refused}
