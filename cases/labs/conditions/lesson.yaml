order: 11
title: Address, port and SNI need no mTLS; who can forge each
steps:
- title: The address
  case: 1-address.case.yaml
  say: |
    No caller in this lab has a sidecar or a certificate. The office has the addresses
    203.0.113.0/24, and `ip` is the address that a connection comes from.
  ask: [verdict]
  then: |
    `ipBlocks` reads the connection, so no header changes it. To forge it takes control
    of the network. But behind a proxy or NAT, every caller has the proxy's address.
- title: The forwarded address
  case: 2-forwarded-for.case.yaml
  say: |
    To see past a load balancer, the policy now says `remoteIpBlocks`. This caller
    connects straight to the pod.
  ask: [verdict]
  then: |
    A sidecar takes the last entry of X-Forwarded-For, and any caller that can connect
    can write it. Use `remoteIpBlocks` at a gateway, with `numTrustedProxies` set to the
    number of proxies that every caller has to cross.
- title: The port
  case: 3-port.case.yaml
  say: |
    The Service `orders` maps its port 80 to the container's 8080, and 9000 to 9000.
  ask: [verdict]
  then: |
    `ports` is the port on which the connection arrives, so nobody can forge it. But it
    is the container's port: the "80" in this rule matches nothing.
- title: The server name
  case: 4-sni.case.yaml
  say: |
    `vault` serves its own TLS, under a public name and one for staff. A stranger
    connects three times, and puts `sni` in its first TLS message.
  ask: [verdict]
  then: |
    The caller chooses the server name, and needs neither DNS nor a certificate for it.
    SNI says what a caller asks for, never who it is.
