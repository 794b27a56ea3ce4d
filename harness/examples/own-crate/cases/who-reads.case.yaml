description: Only the web front end reads orders.
namespace: shop
include: ../deploy
workloads: {orders: {}, web: {}}
requests:
- from: anyone
  to: orders
  expect: blocked
  except: [{from: web, expect: allow}]
