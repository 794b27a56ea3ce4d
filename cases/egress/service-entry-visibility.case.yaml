description: A ServiceEntry opens its host to every namespace unless exportTo narrows it.
mesh: {outboundTrafficPolicy: {mode: REGISTRY_ONLY}}
workloads:
  owner: {namespace: shop}
  friend: {namespace: bank}
  stranger: {namespace: lab}
  public.vendor.test: {kind: external, ports: {443: tls}}
  shared.vendor.test: {kind: external, ports: {443: tls}}
  private.vendor.test: {kind: external, ports: {443: tls}}
requests:
- from: [owner, friend, stranger]
  to: [public.vendor.test, shared.vendor.test, private.vendor.test]
  expect: allow
  except:
  - {from: stranger, to: [shared.vendor.test, private.vendor.test], expect: {verdict: refused, at: stranger}}
  - {from: friend, to: private.vendor.test, expect: {verdict: refused, at: friend}}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: public, namespace: shop}
spec:
  hosts: [public.vendor.test]
  ports: [{number: 443, name: tls, protocol: TLS}]
  resolution: DNS
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: shared, namespace: shop}
spec:
  hosts: [shared.vendor.test]
  exportTo: [., bank]
  ports: [{number: 443, name: tls, protocol: TLS}]
  resolution: DNS
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: private, namespace: shop}
spec:
  hosts: [private.vendor.test]
  exportTo: [.]
  ports: [{number: 443, name: tls, protocol: TLS}]
  resolution: DNS
