# yaml-language-server: $schema=../schema/accounts.json

project:
  parent: projects
  share: 10
  members: {maxjobs: 20}
