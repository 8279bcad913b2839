# Two switches, each behind a TLS proxy. docs/deployment.md shows how to make what this names.
image:
  repository: registry.example.net/jewel

api:
  tlsSecret: jewel-tls
  tokens:
    - { name: admin, role: admin }
    - { name: viewer, role: read-only }

files:
  models: { configMap: { name: jewel-models } }
  switch-tls: { secret: { secretName: jewel-switch-tls } }

config:
  defaults:
    tls: { ca: switch-tls/ca.crt, cert: switch-tls/tls.crt, key: switch-tls/tls.key }
    model: models/model.json
    ports:
      - { name: 1/0, speed: 100G, fec: rs }
      - { name: 2/0, speed: 100G, fec: rs, autoNegotiation: 'off' }
    forwarding:
      pairs: [['1/0', '2/0']]
  switches:
    - { id: edge1, address: 'edge1.example.net:50053' }
    - { id: edge2, address: 'edge2.example.net:50053' }
