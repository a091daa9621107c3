# yaml-language-server: $schema=../schema/settings.json

accounts: [accounts.yaml, projects.yaml]
templates: templates.yaml
qos: qos.yaml
users: users.yaml
licenses: licenses.yaml
clusters: [alpha]
groups: {source: file, path: group}   # at a real site: {source: nss}, the default, or LDAP
prune: [users, values]                # remove leavers, and clear limits that were set by hand
currency: EUR
prices:
  external:                           # for an hour, from that day on
    - {from: "2026-01-01", cpu: 0.02, gres/gpu: 0.80}
    - {from: "2027-07-01", cpu: 0.025}
