# yaml-language-server: $schema=../schema/users.json

alice:
  defaultaccount: quantum
