"""The kinds of object, in the order in which they are written."""

from sacctsync.objects.accounts import ACCOUNTS
from sacctsync.objects.kind import ObjectKind
from sacctsync.objects.qos import QOS
from sacctsync.objects.users import USERS

KINDS: tuple[ObjectKind, ...] = (QOS, ACCOUNTS, USERS)

FILES = {kind.file.word: kind.file for kind in KINDS if kind.file}
