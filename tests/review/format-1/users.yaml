alice:
  defaultaccount: hotel
nina:
  adminlevel: operator
