description: A gateway that passes TCP on to a gRPC port offers HTTP/2 in its handshake, so nothing else gets through.
namespace: shop
workloads:
  edge: {kind: gateway, ports: {9000: tcp}}
  orders: {ports: {8080: grpc, 8081: http}}
requests:
- {from: unmeshed, via: edge, to: "orders:8080", protocol: [http1, tcp], expect: bad-request}
- {from: unmeshed, via: edge, to: "orders:8080", protocol: [http2, grpc], expect: allow}
- {from: unmeshed, via: edge, to: "orders:8081", protocol: [http1, http2], expect: allow}
