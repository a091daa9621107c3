accounts: accounts.yaml
groups:
  path: group
  source: file
