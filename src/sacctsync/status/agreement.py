"""Where the files, the database and the controller disagree."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from sacctsync.config.site import Site
from sacctsync.model.change import FieldChanges, changes_to
from sacctsync.model.controller import Controller
from sacctsync.model.decoded import Decoded
from sacctsync.model.fields import ASSOCIATION_FIELDS, QOS_FIELDS, TABLE, Field
from sacctsync.model.kinds import Text
from sacctsync.model.live import Live
from sacctsync.model.names import counted
from sacctsync.model.overlays import FOR_ALLOCATIONS, Kind
from sacctsync.model.plan import Code, Prune
from sacctsync.model.state import Key, State
from sacctsync.objects.table import refusals
from sacctsync.objects.users.plan import undeclared_admins
from sacctsync.objects.values import differences
from sacctsync.planning.diff.coordinators import stray_role_words
from sacctsync.planning.diff.leavers import stays_a_member, unwanted_associations
from sacctsync.planning.diff.stale import missing_associations, stale_limits
from sacctsync.planning.diff.values import without_overlays
from sacctsync.planning.situation import Situation
from sacctsync.planning.wanted import Wanted
from sacctsync.quirks.roles import given_roles, stray_roles
from sacctsync.status import half_lives
from sacctsync.status.findings import Finding, about, about_user

# Free text limits nothing, and half-lives have a finding of their own.
_NOT_LIMITS = {half_lives.FIELD, *(field.name for field in TABLE if isinstance(field.kind, Text))}
_QOS_LIMITS = {name: field for name, field in QOS_FIELDS.items() if field.controller}


def controller_findings(cluster: str, state: State, controller: Controller) -> Iterator[Finding]:
    """The controller against the database."""
    enforced = controller.associations
    facts = dict.fromkeys(
        missing_associations(state, cluster, enforced),
        ("association-missing", "in the database, but the controller does not have it"),
    )
    for key in enforced.keys() - state.associations.keys():
        facts[key] = ("association-leftover", "not in the database, but the controller still has it")
    for key, fields in stale_limits(state, enforced):
        if text := _pairs(fields, ASSOCIATION_FIELDS, "the controller", "the database", enforced[key].unknown):
            facts[key] = ("limit-stale", text)
    yield from _by_account(facts)

    for name in state.qos.keys() & controller.qos.keys():
        stored, copy = state.qos[name], controller.qos[name]
        # The controller holds a relative QOS's percentages as amounts.
        fields = {} if "relative" in stored.get("flags", ()) else differences(copy.limits, stored, _QOS_LIMITS)
        if text := _pairs(fields, QOS_FIELDS, "the controller", "the database", copy.unknown):
            yield Finding("limit-stale", f"QOS {name}: {text}", cluster, qos=name)
    for name in state.qos.keys() - controller.qos.keys():
        yield Finding("limit-stale", f"QOS {name}: the controller does not have it", cluster, qos=name)
    for user in controller.users_without_uid:
        yield about_user(user, "user-without-uid", "the controller finds no uid, and refuses all their jobs", cluster)
    for user, code, fact, _ in refusals(state, cluster, controller):
        yield about_user(user, code, fact, cluster)


def file_findings(situation: Situation) -> Iterator[Finding]:
    """The database against the files."""
    wanted, orphans = situation.wanted, situation.orphans
    facts = {}
    for change in situation.resolver.changes():
        subject, fields = change.subject, without_overlays(change, FOR_ALLOCATIONS).fields
        if change.action == "add":
            code, text = "association-not-applied", "wanted, but not in the database"
        else:
            code, text = "limit-not-applied", _pairs(fields, change.table, "the database", "the files")
        if not text and fields != change.fields and not change.is_routine:
            text = f"its limits do not yet follow {'its allocation' if isinstance(subject, Key) else 'the allocations'}"
            text += "; the next apply sets them"
        if text and isinstance(subject, Key):
            facts[subject] = (code, text)
        elif text:
            yield Finding("limit-not-applied", f"QOS {change.names.qos}: {text}", qos=change.names.qos)
    yield from _by_account(facts)

    for key, cause in wanted.unreadable.items():
        yield about(key, "group-failed", f"who should be in it is unknown: {cause}")
    for held in orphans.remarks.held:
        if held.code == Code.SOURCE_UNREADABLE:
            yield Finding("group-failed", f"{held.change.subject}: {held.cause}", held.change.names.cluster)


def role_findings(site: Site, wanted: Wanted, live: Live) -> Iterator[Finding]:
    if site.settings.shared_records:
        for user, level in undeclared_admins(site, wanted.state, live.state).items():
            yield about_user(user, "admin-undeclared", f"is an {level}, which the files do not grant")


def stray_role_findings(live: Live, declared: State) -> Iterator[Finding]:
    for (account, user), others in stray_roles(live.state, live.release, given_roles(live.state, live.release)).items():
        if unmeant := [other for other in others if user not in declared.coordinators.get(other, ())]:
            yield Finding("stray-role", stray_role_words(account, user, unmeant), user=user)


def block_findings(cluster: str, decoded: Decoded) -> Iterator[Finding]:
    for key in decoded.associations_with(Kind.BLOCKED):
        if key.cluster == cluster and (since := decoded.since(key, Kind.BLOCKED)):
            yield about(
                key, "association-blocked", f"takes no new jobs: to be removed, since {since:%Y-%m-%d %H:%M} UTC"
            )


def not_wanted(situation: Situation) -> dict[Key, str]:
    """The associations of people and accounts that --prune would remove, each with the reason."""
    site, wanted, prune = situation.site, situation.wanted, {Prune.USERS, Prune.ACCOUNTS}
    removals = changes_to(
        Key, unwanted_associations(site, wanted, situation.live, prune, situation.orphans.staying).changes
    )
    return {change.subject: change.why for change in removals if not stays_a_member(site, wanted, change.subject)}


def _pairs(fields: FieldChanges, table: Mapping[str, Field], here: str, there: str, skip: Iterable[str] = ()) -> str:
    skipped = _NOT_LIMITS.union(skip)
    shown = {
        name: [table[name].show(value) if name in table else value for value in pair]
        for name, pair in fields.items()
        if name not in skipped
    }
    return "; ".join(f"{name} is {old} in {here}, but {new} in {there}" for name, (old, new) in shown.items())


def _by_account(facts: Mapping[Key, tuple[str, str]]) -> Iterator[Finding]:
    """Members of whom the same is true as of their account are only counted."""
    alike = {key for key, fact in facts.items() if key.user and facts.get(key.of_account) == fact}
    members = Counter(key.of_account for key in alike)
    for key, (code, text) in facts.items():
        if key not in alike:
            yield about(key, code, text + (f" (and so for {counted(members[key], 'member')})" if members[key] else ""))
