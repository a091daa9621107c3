"""The changes to WCKeys, once it is known which associations stay."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from sacctsync.model.causes import Why, because, stated
from sacctsync.model.change import Change
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT, is_addressable, some
from sacctsync.model.plan import Code, Deferred, Held, Item, Prune, Unpruned
from sacctsync.model.state import Key, Records
from sacctsync.model.stops import is_closed
from sacctsync.objects.comparing import removal
from sacctsync.objects.kind import Planning
from sacctsync.objects.wckeys.record import DEFAULT, ENFORCED_BY, Holder, Keyring, Wckey, keyrings
from sacctsync.objects.wckeys.wanted import Given, given_keys, giver_of


def declared_values(planning: Planning) -> Records:
    """Each key with the accounts that give it, and those that did until they left the files."""
    values = {}
    for holder, given in given_keys(planning).items():
        for name in given.places:
            key = Wckey(*holder, name)
            gone = (it for it in _earlier_givers(planning.live, key) if it not in planning.site.tree(key.cluster))
            values[key.key] = {"accounts": tuple(sorted({*given.accounts.get(name, ()), *gone}))}
    return values


def _earlier_givers(live: Live, key: Wckey) -> list[str]:
    return [name for values in live.applied.values.get(key, ()) for name in values.get("accounts", ())]


def changes(planning: Planning) -> Iterator[Item]:
    site, live = planning.site, planning.live
    given, present = given_keys(planning), keyrings(live.state)
    if not given and not present:
        return
    planner = _Planner(planning, is_managed=bool(given))
    in_slurm = {user for _, user in planner.members}
    leavers = {key.user for key in live.state.associations} - in_slurm
    for holder in sorted(given.keys() | present.keys()):
        cluster, user = holder
        keyring = present.get(holder, Keyring())
        if user in leavers:
            yield from (Change("remove", Wckey(*holder, name), {}, because(Why.WITH_USER)) for name in keyring.names)
        elif cluster in live.clusters and not site.settings.ignore.user(user):
            yield from planner.of_one(holder, given.get(holder, Given()), keyring, may_add=user in in_slurm)


class _Planner:
    def __init__(self, planning: Planning, *, is_managed: bool) -> None:
        self._planning, self._site, self._live = planning, planning.site, planning.live
        self._is_managed = is_managed
        self.members = {(key.cluster, key.user) for key in planning.planned.associations if key.user}

    def of_one(self, holder: Holder, given: Given, keyring: Keyring, *, may_add: bool) -> Iterator[Item]:
        new = []
        if may_add and holder[1] not in self._site.settings.exclude_users:
            new = [name for name in given.places if name not in keyring.names]
        unwanted = [self._unwanted(Wckey(*holder, name)) for name in keyring.names if name not in given.places]
        yield from (item for item in unwanted if isinstance(item, Unpruned | Held))
        removals = [item for item in unwanted if isinstance(item, Change)]
        going = {change.subject.name for change in removals}
        staying = [name for name in (*new, *keyring.names) if name not in going]

        default = keyring.default
        if given.places or default in going:
            candidates = (given.default, keyring.default, *given.places, *staying)
            default = next((name for name in candidates if name in staying), "")
        for name in new:
            fields = {DEFAULT.name: (None, "yes")} if name == default else {}
            yield Change("add", Wckey(*holder, name), fields, stated(f"declared at {given.places[name]}"))
        if default != keyring.default and default not in new and is_addressable(default):
            why = _why_default(given, keyring, default)
            yield Change("modify", Wckey(*holder, default), {DEFAULT.name: ("no", "yes")}, stated(why))
        yield from (self._timed(change, is_last=not staying) for change in removals)

    def _unwanted(self, key: Wckey) -> Change[Wckey] | Unpruned | Held | None:
        if not is_addressable(key.name) or self._may_be_needed(key):
            return None
        if key in self._live.applied.values:
            change = Change("remove", key, {}, stated("the files no longer give it"))
            if self._site.users_doubt and key.user not in self._site.users:
                return Held(change, Code.SOURCE_UNREADABLE, self._site.users_doubt)
            return change
        # Where keys are not enforced they grant nothing, and jobs make them.
        if not (self._is_managed and self._is_enforced(key.cluster)):
            return None
        if Prune.WCKEYS in self._site.settings.prune:
            return removal(key)
        return Unpruned(Prune.WCKEYS, removal(key))

    def _may_be_needed(self, key: Wckey) -> bool:
        """In an account of which the files do not speak: it has left them, is ignored, or its export is unreadable."""
        accounts = self._accounts.get((key.cluster, key.user))
        if accounts is None:
            return False
        undeclared = {name for name in accounts if name != ROOT and name not in self._site.tree(key.cluster)}
        if undeclared == accounts and key.user not in self._site.users:
            return True
        if key in self._live.applied.values:
            return not undeclared.isdisjoint(_earlier_givers(self._live, key))
        return bool(undeclared)

    def _timed(self, change: Change[Wckey], *, is_last: bool) -> Item:
        key = change.subject
        if key.cluster in self._live.outages:
            return Deferred(change, Code.CONTROLLER_DOWN, "jobs may use it, and the controller does not answer")
        if is_last and self._is_enforced(key.cluster) and (key.cluster, key.user) in self.members:
            return Held(change, Code.LAST_WCKEY, "without any key, all their jobs would be refused; give them another")
        if jobs := self._jobs.get(key):
            return Deferred(change, Code.JOBS, f"used by {some('job', jobs)}")
        return change

    def _is_enforced(self, cluster: str) -> bool:
        controller = self._live.controllers.get(cluster)
        return controller is not None and ENFORCED_BY in controller.usage_rules.enforce

    @cached_property
    def _jobs(self) -> dict[Wckey, Sequence[str]]:
        jobs: dict[Wckey, list[str]] = {}
        for cluster, controller in self._live.controllers.items():
            for use in controller.uses.get(Wckey.part, ()):
                jobs.setdefault(Wckey(cluster, use.user, use.text.removeprefix("*")), []).append(use.job)
        return dict(jobs)

    @cached_property
    def _accounts(self) -> dict[Holder, set[str]]:
        """Whose keys each member gets. The closed account from before a new name gives none."""
        planned, found = self._planning.planned.associations, dict[Holder, set[str]]()
        earlier = (Key(cluster, name) for cluster in self._live.clusters for name in self._site.successors(cluster))
        replaced = {key for key in earlier if is_closed(planned.get(key, {}))}
        for key in planned:
            accounts, giver = found.setdefault((key.cluster, key.user), set()), giver_of(self._planning, key)
            if Key(key.cluster, giver) not in replaced:
                accounts.add(giver)
        return found


def _why_default(given: Given, keyring: Keyring, default: str) -> str:
    if default == given.default:
        return f"declared at {given.places[default]}"
    if keyring.default:
        return f"the default {keyring.default} goes"
    return "has no default"
