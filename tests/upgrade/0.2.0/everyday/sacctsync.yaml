accounts: accounts.yaml
clusters:
- alpha
- beta
groups:
  path: group
  source: file
prune:
- users
- accounts
- values
qos: qos.yaml
users: users.yaml
