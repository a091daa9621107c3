accounts: accounts.yaml
groups:
  path: group
  source: file
prune:
- users
qos: qos.yaml
users: users.yaml
