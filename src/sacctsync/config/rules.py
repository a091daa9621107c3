"""The four rules: the share, parent, maxwall and maxnodes of an account that declares none."""

from sacctsync.config.declared import Declarations, Declared
from sacctsync.config.settings import Rules
from sacctsync.model.names import ROOT

INHERITED_BY_RULE = ("maxwall", "maxnodes")


class Implied:
    """Adds what the rules imply. Successive accounts that declare the same, as an export's do, share one result."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._last_declared: Declarations | None = None
        self._last_completed: Declarations = {}

    def complete(self, account: str, fields: Declarations) -> Declarations:
        if account == ROOT:
            return fields
        if account == self._rules.free:
            return _with_rules(account, fields, self._rules)
        if fields != self._last_declared:
            self._last_declared, self._last_completed = fields, _with_rules(account, fields, self._rules)
        return self._last_completed


def _with_rules(account: str, declared: Declarations, rules: Rules) -> Declarations:
    fields = dict(declared)

    def give(name: str, value: object, note: str) -> None:
        if name not in fields:
            fields[name] = Declared(value, None, note)

    give("share", rules.share, "the default share")
    share = fields["share"].value
    parent = rules.parent_of(account, share)
    cause = f"share is {share}" if rules.parent and account != rules.free else "it names no parent"
    give("parent", parent, f"{cause}, so under {parent}")
    parent = fields["parent"].value
    if parent == ROOT:
        give("maxwall", rules.maxwall, "the default maxwall under root")
        give("maxnodes", None, "no node limit under root")
    for inherited in INHERITED_BY_RULE:
        give(inherited, None, f"{inherited} is inherited from {parent}")
    return fields
