# yaml-language-server: $schema=../schema/settings.json

accounts: [accounts.yaml, projects.yaml]
templates: templates.yaml
qos: qos.yaml
users: users.yaml
licenses: licenses.yaml
clusters: [alpha]
groups: {source: file, path: group}   # at a real site: {source: nss}, the default, or LDAP
prune: [users, values]                # remove leavers, and clear a limit whose line is deleted
