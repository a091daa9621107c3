fast:
  flags:
  - DenyOnLimit
  usagefactor: 1.5
