# yaml-language-server: $schema=../schema/users.json

alice:
  defaultaccount: quantum
  wckeys: [grant7]          # an account's wckeys go to all its members
