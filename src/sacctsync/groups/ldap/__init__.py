"""Groups from an LDAP directory."""
