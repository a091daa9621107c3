accounts: accounts.yaml
groups:
  path: group
  source: file
guards:
  grace: 7d
prune:
- users
