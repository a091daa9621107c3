"""The people and groups of a directory that sssd reads, and an outage of it."""

from tests.lab.ldap import group_dn, nesting_posix_group, user, user_dn

# The first three are in every lab, under these ids.
PEOPLE = {name: uid for uid, name in enumerate(["alice", "bob", "carol", "dave", "erin"], 1000)}
_GIDS = {name: gid for gid, name in enumerate(["physics", "theory", "strings", "branes", "lab-a", "lab-b"], 5000)}


def entries(groups, without=()):
    """`groups` maps each group to its users and groups, split by spaces."""
    found = [user(name, uidNumber=uid) for name, uid in PEOPLE.items() if name not in without]
    for name, members in groups.items():
        dns = (group_dn(member) if member in _GIDS else user_dn(member) for member in members.split())
        found.append(nesting_posix_group(name, _GIDS[name], *dns))
    return found


def lose_the_cache_and_then_the_directory(head, directory, *look_ups):
    """In between, `getent` makes these look-ups. A login asks for `initgroups`."""
    head.empty_cache()
    for look_up in look_ups:
        head.run("getent", *look_up.split())
    directory.stop()
