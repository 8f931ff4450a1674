"""The first tables."""

from alembic import op
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    String,
)

revision = "0001"
down_revision = None


def upgrade() -> None:
    serial = BigInteger().with_variant(Integer, "sqlite")
    op.create_table(
        "cursors",
        Column("name", String, primary_key=True),
        Column("position", BigInteger, nullable=False),
    )
    op.create_table(
        "cases",
        Column("id", String, primary_key=True),
        Column("received_ns", BigInteger, nullable=False, index=True),
        Column("due_ns", BigInteger, index=True),
        Column("judged", Boolean, nullable=False),
        Column("revision", BigInteger, nullable=False),
        Column("affinity", BigInteger, nullable=False),
    )
    op.create_table(
        "case_keys",
        Column("key", String, primary_key=True),
        Column("case_id", String, nullable=False, index=True),
    )
    op.create_table(
        "evidence",
        Column("id", serial, primary_key=True),
        Column("case_id", String, nullable=False, index=True),
        Column("records", LargeBinary, nullable=False),
    )
    op.create_table(
        "runs",
        Column("id", String, primary_key=True),
        Column("case_id", String, nullable=False, index=True),
        Column("started_ns", BigInteger, nullable=False, index=True),
        Column("invocation", String, index=True),
        Column("status", String, nullable=False, index=True),
        Column("harness", String, nullable=False),
        Column("version", String),
        Column("model", String),
        Column("provider", String),
        Column("origin", String, nullable=False),
        Column("is_root", Boolean, nullable=False),
        Column("valid", Boolean, nullable=False),
        Column("attribution", String),
        Column("outcomes", String, nullable=False),
        Column("found_ns", BigInteger, index=True),
        Column("task", String),
        Column("score", Double),
        Column("input_tokens", Double),
        Column("cache_read_tokens", Double),
        Column("cache_write_tokens", Double),
        Column("output_tokens", Double),
        Column("resource", JSON, nullable=False),
        Column("resource_marks", String, nullable=False),
        Column("report", LargeBinary, nullable=False),
        Index(
            "ix_runs_figures",
            *("harness", "outcomes", "is_root", "status", "valid", "attribution", "model"),
            *("origin", "started_ns", "found_ns", "version", "task", "resource_marks"),
        ),
        Index(
            "ix_runs_trials",
            *("harness", "model", "provider", "valid", "task", "score", "is_root", "status"),
            *("attribution", "origin", "started_ns", "version", "resource_marks"),
            *("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"),
        ),
    )
    op.create_table(
        "feed",
        Column("id", serial, primary_key=True),
        Column("topic", String, nullable=False),
        Column("time_ns", BigInteger, nullable=False),
        Column("body", LargeBinary, nullable=False),
        Index("ix_feed_topic", "topic", "id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "states",
        Column("owner", String, primary_key=True),
        Column("key", String, primary_key=True),
        Column("value", String, nullable=False),
    )
    op.create_table(
        "partitions",
        Column("topic_id", String, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("position", BigInteger, nullable=False),
        Column("read_ns", BigInteger, nullable=False),
    )
    op.create_table(
        "held",
        Column("id", serial, primary_key=True),
        Column("key", String, nullable=False, index=True),
        Column("received_ns", BigInteger, nullable=False, index=True),
        Column("records", LargeBinary, nullable=False),
    )
