"""The status: a pure function of the files, the groups and the live state."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from sacctsync.allocations.balance import Books
from sacctsync.config.settings import Settings
from sacctsync.config.site import Site
from sacctsync.model.controller import Controller
from sacctsync.model.fields import LIMITS
from sacctsync.model.live import Groups, Live
from sacctsync.model.state import Key, State
from sacctsync.planning.delegation import with_delegated
from sacctsync.planning.proposal import resolve
from sacctsync.planning.set_aside import set_accounts_aside
from sacctsync.planning.wanted import make_wanted
from sacctsync.status import agreement, buffers, drained, queue
from sacctsync.status.allocations import allocation_findings
from sacctsync.status.enforcement import with_enforcement
from sacctsync.status.findings import Finding
from sacctsync.status.report import ClusterStatus, Status
from sacctsync.status.reservations import reservation_findings
from sacctsync.status.scope import EVERYTHING, Scope, Selection
from sacctsync.status.upcoming import upcoming
from sacctsync.status.usage import Usage
from sacctsync.status.zeros import zero_findings


def compute_status(
    settings: Settings, site: Site | None, live: Live, groups: Groups, scope: Scope = EVERYTHING
) -> Status:
    """Without a `site`, the controller is compared with the database alone.

    Nodes, pools and the global half-life are unknown unless `live` was read with detail.
    """
    findings: list[Finding] = []
    declared, unwanted, granted, books = State(), {}, {}, Books(None, live)
    if site := site and site.with_groups(groups).at(live.time, live.timezone):
        wanted = make_wanted(site, groups, live.clusters)
        declared = wanted.state
        books = Books(site, live)
        of_members = books.member_balances(site.now.time)
        granted = books.balances(site.now.time) | of_members
        fit_site, fit = set_accounts_aside(site, wanted, live)[:2]
        situation, _ = resolve(fit_site, with_delegated(fit_site, fit, live), live)
        findings += allocation_findings(site, live, granted)
        by_member = {key[:3]: balance for key, balance in of_members.items()}
        granted |= {key: by_member[key[:3]] for key in books.of_members}  # on each of their partitions
        findings += agreement.file_findings(situation)
        findings += zero_findings(situation.wanted, situation.before)
        findings += agreement.role_findings(site, wanted, live)
        if any(controller.buffers for controller in live.controllers.values()):
            unwanted = agreement.not_wanted(situation)
    findings += agreement.stray_role_findings(live, declared)
    selection = Selection(scope, live, declared) if scope else None

    clusters = []
    for name in live.clusters:
        controller = live.controllers.get(name)
        usage = Usage(name, live.state, declared, controller or Controller(), live.time, granted, live.decoded)
        cluster = ClusterStatus(
            name,
            "up" if controller else "down" if name in live.outages else "absent",
            usage.associations(selection.keys if selection else None),
            usage.qos(selection.qos if selection else None),
        )
        findings += [*usage.findings, *agreement.block_findings(name, live.decoded)]
        if controller:
            cluster = with_enforcement(_with_resources(cluster, controller, live.state), books, granted, live)
            findings += _controller_findings(cluster, controller, live, settings, unwanted)
            keys = selection.keys if selection else live.state.associations
            findings += queue.default_time_findings(name, controller, live.state, keys)
            findings += queue.blocking_findings(name, controller)
            findings += reservation_findings(name, controller, live.state, site)
        elif name in live.outages:
            findings.append(Finding("controller-down", f"the controller does not answer: {live.outages[name]}", name))
        else:
            findings.append(Finding("controller-absent", "no controller is registered with slurmdbd", name))
        clusters.append(selection.narrow(cluster) if selection else cluster)

    shown = filter(selection.concerns, findings) if selection else findings
    dates = tuple(upcoming(site, live, selection)) if site else ()
    return Status(live.time, tuple(clusters), tuple(sorted(shown, key=lambda finding: finding.rank)), dates)


def _with_resources(cluster: ClusterStatus, controller: Controller, state: State) -> ClusterStatus:
    use = buffers.buffer_use(cluster.name, controller, state)
    cluster = replace(cluster, buffers=controller.buffers, buffer_use=use)
    if controller.conf is None:
        return cluster
    return replace(
        cluster,
        conf=controller.conf,
        pools=controller.pools,
        capacity=drained.capacity(controller.nodes),
        nodes=tuple(node for node in controller.nodes if drained.is_out(node) or node.drained != ()),
    )


def _controller_findings(
    cluster: ClusterStatus, controller: Controller, live: Live, settings: Settings, unwanted: Mapping[Key, str]
) -> Iterator[Finding]:
    name = cluster.name
    yield from (Finding("unreadable", text, name) for text in controller.unreadable)
    yield from agreement.controller_findings(name, live.state, controller)
    yield from buffers.limit_findings(name, cluster.buffer_use or ())
    yield from buffers.unwanted_findings(name, controller.buffers, live.state, unwanted)
    if controller.conf is None:
        return
    yield from drained.node_findings(name, controller.nodes, live.release, settings.max_drained_tres)
    yield from drained.capacity_findings(name, live.state, cluster.capacity or ())
    records = (*controller.associations.values(), *controller.qos.values())
    if "limits" not in controller.conf.enforce and any(r.limits.keys() & LIMITS.keys() for r in records):
        yield Finding("limits-not-enforced", "limits are set, but AccountingStorageEnforce lacks limits", name)
