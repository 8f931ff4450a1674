"""New events and reports are packed in format 2, which earlier releases must not try to read."""

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    """What is stored stays as it is: `packing.py` reads both formats."""
