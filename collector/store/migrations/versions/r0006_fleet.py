"""Adds what a fleet and its on-call need."""

import sqlalchemy as sa
from alembic import op

from checkrein.collector.store.blame import own_blame
from checkrein.collector.store.marks import resource_marks
from checkrein.collector.store.packing import unpack_reports
from checkrein.collector.store.run_rows import label, labelled, session_mark
from checkrein.collector.store.writer import Writer, in_groups

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    _index_runs(op.get_bind())
    _add_tombstones()
    _add_authors()
    _add_machines()
    _add_reported()
    _add_suppressions()
    _add_incidents()


def _index_runs(connection: sa.Connection) -> None:
    """Indexes runs by session, parent and blame, and puts its name in an attribute's mark."""
    op.drop_index("ix_runs_figures", "runs")
    op.drop_index("ix_runs_trials", "runs")
    op.add_column("runs", sa.Column("session", sa.String))
    op.add_column("runs", sa.Column("parent_id", sa.String))
    op.add_column("runs", sa.Column("below", sa.String, nullable=False, server_default=""))
    op.add_column("runs", sa.Column("blame", sa.String))
    parents = _fill_runs(connection)
    op.create_index("ix_runs_session", "runs", ["session", "is_root", "started_ns", "id"])
    op.create_index("ix_runs_parent_id", "runs", ["parent_id"])
    for group in in_groups(parents):
        Writer(connection).roll_up_blame(group)
    figures = ["harness", "outcomes", "below", "is_root", "status", "valid", "attribution", "blame"]
    figures += ["failure", "version", "model", "origin", "started_ns", "found_ns", "task"]
    op.create_index("ix_runs_figures", "runs", [*figures, "last_check_failed", "resource_marks"])
    trials = ["harness", "model", "valid", "task", "score", "provider", "is_root", "status"]
    trials += ["blame", "origin", "started_ns", "version", "resource_marks"]
    trials += ["input_tokens", "output_tokens", "cost_usd", "failure", "avoidable_usd"]
    trials += ["cache_expired_usd", "model_changed_usd", "compaction_usd", "cache_missed_usd"]
    op.create_index("ix_runs_trials", "runs", [*trials, "retries_usd", "failed_run_usd"])


def _fill_runs(connection: sa.Connection) -> set[str]:
    """Returns the runs that have sub-agents."""
    names = ("id", "report", "session", "parent_id", "blame", "resource_marks")
    runs = sa.table("runs", *map(sa.column, names))
    its, parents = runs.update().where(runs.c.id == sa.bindparam("run")), set()
    for group in in_groups(connection.scalars(sa.select(runs.c.id)).all()):
        packed = connection.scalars(sa.select(runs.c.report).where(runs.c.id.in_(group))).all()
        rows = [
            {
                "run": report.id,
                "session": session_mark(report.session_id),
                "parent_id": label(report.parent_id),
                "blame": own_blame(report),
                "resource_marks": resource_marks(labelled(report.resource)),
            }
            for report in unpack_reports(packed)
        ]
        if rows:
            connection.execute(its, rows)
        parents |= {row["parent_id"] for row in rows if row["parent_id"]}
    return parents


def _add_tombstones() -> None:
    op.create_table(
        "tombstones",
        sa.Column("digest", sa.LargeBinary, primary_key=True),
        sa.Column("deleted_ns", sa.BigInteger, nullable=False),
    )


def _add_reported() -> None:
    op.create_table(
        "reported",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("case_id", sa.String, nullable=False, index=True),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("record", sa.LargeBinary, nullable=False),
    )


def _add_authors() -> None:
    op.create_table(
        "authors",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("case_id", sa.String, nullable=False, index=True),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )


def _add_machines() -> None:
    op.create_table(
        "machines",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("heard_ns", sa.BigInteger, nullable=False, index=True),
        sa.Column("active_ns", sa.BigInteger, nullable=False),
        sa.Column("broken", sa.Boolean, nullable=False),
        sa.Column("host", sa.String, nullable=False),
        sa.Column("version", sa.String, nullable=False),
        sa.Column("resource", sa.JSON, nullable=False),
        sa.Column("heartbeat", sa.String, nullable=False),
    )


def _add_suppressions() -> None:
    op.add_column("runs", sa.Column("suppressed_until_ns", sa.BigInteger))
    op.create_index("ix_runs_suppressed_until_ns", "runs", ["suppressed_until_ns"])
    op.create_table(
        "suppressions",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("run_id", sa.String),
        sa.Column("created_ns", sa.BigInteger, nullable=False),
        sa.Column("ends_ns", sa.BigInteger, nullable=False),
        sa.Column("body", sa.String, nullable=False),
    )


def _add_incidents() -> None:
    op.create_table(
        "incidents",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("resolved_ns", sa.BigInteger, index=True),
        sa.Column("list", sa.String, nullable=False),
        sa.Column("body", sa.String, nullable=False),
    )
    op.create_table(
        "incident_runs",
        sa.Column("run_id", sa.String, primary_key=True),
        sa.Column("list", sa.String, primary_key=True),
        sa.Column("counts", sa.Boolean, nullable=False),
        sa.Column("started_ns", sa.BigInteger, nullable=False),
        sa.Column("place", sa.String, nullable=False),
        sa.Index("ix_incident_runs_latest", "list", "started_ns", "counts", "run_id"),
        sa.Index("ix_incident_runs_places", "list", "place", "counts", "run_id"),
    )
