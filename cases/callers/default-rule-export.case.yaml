description: Under defaultDestinationRuleExportTo, a rule with no exportTo binds only the callers of its own namespace.
namespace: shop
mesh: {defaultDestinationRuleExportTo: ["."]}
workloads: {orders: {}}
requests:
- {from: lab/notebook, to: orders, expect: allow}
- {from: shop/web, to: orders, expect: refused}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: orders}
spec: {host: orders, trafficPolicy: {tls: {mode: DISABLE}}}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default}
spec: {mtls: {mode: STRICT}}
