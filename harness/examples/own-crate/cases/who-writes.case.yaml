description: Nobody writes orders.
namespace: shop
include: ../deploy
workloads: {orders: {}, web: {}}
requests:
- {from: anyone, to: orders, method: [POST, DELETE], expect: blocked}
