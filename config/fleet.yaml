# Several switches from one host. BF Runtime has neither TLS nor authentication,
# so each switch has a TLS proxy in front of it.

stateFolder: /var/lib/jewel

api:
  listen: 0.0.0.0:8470
  tls: { cert: tls/api.crt, key: tls/api.key }
  tokens:
    - { name: deploy, role: admin, file: tokens/deploy }
    - { name: dashboards, role: read-only, file: tokens/dashboards }

# Each key here goes to every switch that does not have it.
defaults:
  tls: { ca: tls/ca.crt, cert: tls/client.crt, key: tls/client.key }
  pipeline: pipeline/jewel.tofino
  model: model.json
  ports:
    - { name: 1/0, speed: 100G, fec: rs }
    - { name: 2/0, speed: 100G, fec: rs }
  forwarding:
    pairs: [['1/0', '2/0']]

switches:
  - { id: edge1, address: 'edge1.example.net:50053' }
  - { id: edge2, address: 'edge2.example.net:50053' }
