description: With no policy, everyone gets in.
namespace: shop
workloads:
  web: {}
  billing: {}
  orders: {}
requests:
- {from: [billing, unmeshed], to: orders, expect: allow}
