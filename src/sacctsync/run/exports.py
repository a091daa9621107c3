"""Finds out whether an export or a users_file may be half written.

A file that is cut inside its last cell differs from a whole one only by its missing line break, and some portals never
write one. So the state folder has an empty file for each export that ended in a line break when it was applied.
"""

import hashlib
import os
from dataclasses import replace
from pathlib import Path

from sacctsync.config.generating.generator import Generator
from sacctsync.config.side_files import is_changing
from sacctsync.config.site import Site
from sacctsync.model.live import Export
from sacctsync.store.files import create_for_owner


def checked_exports(site: Site) -> dict[str, Export]:
    """Each export that was read, by its generator's name, with what this host knows of it."""
    exports = {}
    for generator in site.entries.generators:
        if isinstance(generator.export, Export):
            record = _record_of(site, generator)
            exports[str(generator)] = replace(
                generator.export,
                is_changing=is_changing(Path(generator.export.file), generator.export_status),
                line_break_record=str(record) if os.path.exists(record) else "",  # noqa: PTH110 (a private folder)
            )
    return exports


def unfinished_users_files(site: Site) -> frozenset[str]:
    files = site.entries.reading.users_files
    return frozenset(str(path) for path, read in files.items() if is_changing(path, read.status))


def remember_exports(site: Site) -> None:
    """Not one that is held: a file that is being written may end in a line break by chance."""
    for generator in site.entries.generators:
        export = generator.export
        if isinstance(export, Export) and export.ends_in_a_line_break and generator not in site.generated.failures:
            create_for_owner(_record_of(site, generator))


def _record_of(site: Site, generator: Generator) -> Path:
    """By the path as it is written, since a pipeline checks the files out in a new folder each time."""
    digest = hashlib.sha256(generator.source.encode()).hexdigest()[:16]
    return site.settings.state_dir / f"export-{digest}.ended"
