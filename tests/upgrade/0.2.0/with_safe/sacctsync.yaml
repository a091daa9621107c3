accounts: accounts.yaml
groups:
  path: group
  source: file
guards:
  generated_grace: 36500d
  grace: 36500d
mail: null
prune:
- users
- accounts
timezone: UTC
users: users.yaml
