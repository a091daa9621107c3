# yaml-language-server: $schema=../schema/qos.json

urgent:
  priority: 1000
  usagefactor: 2
  maxwall: 4:00:00
  maxjobsperuser: 1
  flags: [DenyOnLimit]
