"""Many machines as one collector: Kafka is the journal, and PostgreSQL is the store."""
