# yaml-language-server: $schema=../schema/accounts.json

projects:
  share: 20

"proj-{id}":                   # one account for each such group, with its members
  for_each: {group: "hpc-proj-{id}"}
  template: project

proj-42:                       # changes one of them
  generated: true
  share: 30
  prices: external             # a customer, with credit in money
  allocation: {money: 500, from: "2026-10-01"}

"{grant}":                     # one for each row of a portal's export
  for_each: {row: feeds/grants.csv, where: {status: Active}}
  template: project
  description: "{title}"
  users: "{members}"
  until: "{end}"
  allocation: {cpu: "{hours}h", every: year}

workshop:
  template: project
  users_file: members/workshop.txt
