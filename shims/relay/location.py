"""Where a session works: the resource of each of its runs, and whether it is left out."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

from checkrein.semconv import attributes
from checkrein.semconv.events import AgentRun, Event
from checkrein.semconv.messages import encodable
from checkrein.shims import registry
from checkrein.shims.identity.checkout import Checkout
from checkrein.shims.identity.resource import Identity
from checkrein.shims.relay.checkpoint import LAUNCH_SLACK_NS, Checkpoint
from checkrein.shims.taps.spool import Spooled

_OF_THE_MOMENT = (attributes.BRANCH, "cicd.")


def run_of(event: Event) -> str | None:
    return event.id if isinstance(event, AgentRun) else event.run_id


class Location:
    def __init__(self, checkpoint: Checkpoint, identity: Identity | None) -> None:
        # A recording has no `identity`, since it did not run on this machine.
        self._checkpoint, self._identity = checkpoint, identity
        self._shim = registry.shim(checkpoint.harness)
        self._hidden_variables = cache(self._shim.hidden_variables)

    def visit(self, folder: object) -> None:
        """A record was made in this folder, or if it names none, in the same as the last."""
        checkpoint = self._checkpoint
        if self._identity and not checkpoint.left_out:
            if type(folder) is str and folder != checkpoint.folder:
                checkpoint.folder = encodable(folder)
            checkpoint.left_out = self._identity.leaves_out_folder(checkpoint.folder)

    def of_event(self, spooled: Spooled) -> dict[str, str]:
        """Visits the folder of a tapped event, and gives its resource."""
        if not (identity := self._identity):
            return {}
        named: Any = spooled.event.body
        for key in self._shim.folder_at:
            named = named.get(key) if isinstance(named, dict) else None
        seen = Checkout(*(spooled.context.get(name, "") for name in Checkout._fields))
        self.visit(named or seen.folder or None)
        checkout = identity.checkout_of(self._checkpoint.folder)
        if seen.folder == checkout.folder:  # since then, the branch or the worktree may have gone
            checkout = seen
            self._checkpoint.left_out |= identity.leaves_out(seen)
        hidden = self._hidden_variables(Path(checkout.folder)) if checkout.folder else {}
        return identity.resource(checkout, {**spooled.context, **hidden})

    def of_record(self, event: Event) -> dict[str, str] | None:
        """The resource of its run's launch, which a sub-agent inherits. None: any will do."""
        launches, launched = self._checkpoint.launches, self._checkpoint.launched
        if not launches or (run := run_of(event)) is None:
            return None
        if isinstance(event, AgentRun) and run not in launched:
            if event.parent_id in launched:
                launched[run] = launched[event.parent_id]
            elif event.time_ns > launches[0].first_ns - LAUNCH_SLACK_NS:
                distances = [launch.distance(event.time_ns) for launch in launches]
                launched[run] = distances.index(min(distances))
        if run in launched:
            return launches[launched[run]].resource
        return {k: v for k, v in launches[0].resource.items() if not k.startswith(_OF_THE_MOMENT)}
