# One Tofino, with the daemon on the switch's own CPU. docs/configuration.md has every key.
# Relative paths start at this file's folder.

stateFolder: /var/lib/jewel
logLevel: info

api:
  # Another address needs `tls: { cert: FILE, key: FILE }`.
  listen: 127.0.0.1:8470
  # Without an admin token here or in JEWEL_TOKEN, the daemon makes one: /var/lib/jewel/token.
  tokens: []

# A line for each verdict. SIGHUP opens the file anew.
verdictLog: { file: /var/log/jewel/verdicts.jsonl, format: jsonl }

switches:
  - id: edge1
    address: 127.0.0.1:50052

    # The compiler's output for `jewel p4`. It is pushed only if the switch runs another build.
    # Leave out pipeline, ports and forwarding to attach to a program of your own.
    pipeline: pipeline/jewel.tofino
    # Must be true before the daemon replaces a program that is not Jewel's.
    replaceOtherProgram: false

    ports:
      - { name: 1/0, speed: 100G, fec: rs }
      - { name: 2/0, speed: 100G, fec: rs }
      - { name: 3/0, speed: 25G, fec: none, autoNegotiation: 'off' }
    forwarding:
      pairs: [['1/0', '2/0']]
      prefixes:
        - { prefix: 192.0.2.0/24, port: 3/0 }

    # The API can change the next three too. The later change wins.
    model: model.json
    # The first that matches decides.
    targets:
      - { dstPort: 179, protocol: tcp, action: ignore }
      - { src: 10.0.0.0/8 }
      - { src: '2001:db8::/32' }
    # By the model's labels. Any other class passes.
    policy:
      flood: { action: drop, appliesTo: verdicts }
      sensor: { action: redirect, port: 3/0, appliesTo: verdicts }
      voice: { action: mark, dscp: 46, appliesTo: all }

    timeouts: { slot: 1s, rule: 5m, droppedRule: 1h }
