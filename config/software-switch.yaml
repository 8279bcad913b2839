# The daemon against the software switch, each in a terminal of its own:
#
#   jewel switch --synthetic
#   jewel serve --config config/software-switch.yaml
#
# Relative paths start at this file's folder. The API's token is in jewel-state/token.
stateFolder: ../jewel-state

switches:
  - id: lab
    address: 127.0.0.1:50052
    model: demo/first.json
    forwarding:
      pairs: [['1/0', '2/0']]
    policy:
      flood: { action: drop, appliesTo: verdicts }
