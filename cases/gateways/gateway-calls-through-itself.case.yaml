description: It is the gateway that rejects an impostor, even if the caller has that gateway's own identity.
namespace: shop
workloads:
  edge: {kind: gateway, ports: {80: http}}
  orders: {impostor: shop/intruder}
requests:
- {from: [edge, shop/web], via: edge, to: orders, expect: {verdict: refused, at: edge}}
