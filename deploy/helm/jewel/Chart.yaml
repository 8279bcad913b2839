apiVersion: v2
name: jewel
description: The Jewel daemon, for a fleet of Intel Tofino switches
type: application
version: 0.1.0
appVersion: 0.1.0
