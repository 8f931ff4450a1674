"""Names that stand outside the schema's fields. A field declares its own name, in `events.py`."""

import re

SCHEMA_URL = "https://opentelemetry.io/schemas/semconv-genai-dev/0.1.0-dev"
SCOPE = "checkrein"

SERVICE_NAME = "service.name"
SERVICE_VERSION = "service.version"
HOST_NAME = "host.name"
REPOSITORY = "vcs.repository.url.full"
BRANCH = "vcs.ref.head.name"
EVENT_NAME = "event.name"
ERROR_TYPE = "error.type"
OPERATION = "gen_ai.operation.name"
CONVERSATION_ID = "gen_ai.conversation.id"
INPUT_MESSAGES = "gen_ai.input.messages"
OUTPUT_MESSAGES = "gen_ai.output.messages"
FINISH_REASONS = "gen_ai.response.finish_reasons"
EVALUATION_EVENT = "gen_ai.evaluation.result"
INFERENCE_DETAILS_EVENT = "gen_ai.client.inference.operation.details"

EVENT_ID = "checkrein.event.id"
VERDICT_ID = "checkrein.verdict.id"
VERDICT_EXCERPTS = "checkrein.verdict.excerpts"
SERVICE_TIER = "checkrein.request.service_tier"
INVOCATION_ID = "checkrein.invocation.id"
TASK = "checkrein.task"
# On the resource.
ORIGIN = "checkrein.origin"  # `imported` or `probe`; absent on live traffic
MACHINE_ID = "checkrein.machine.id"  # of the home whose relay sent it
CHOSEN = "checkrein.resource.chosen"  # the names of those that a user set, with commas between
WIRE_VERSION = "checkrein.wire.version"
TOKEN_NAME = "checkrein.token.name"  # set by the receiver alone
COLLECTOR_ID = "checkrein.collector.id"  # on the verdicts and metrics that a collector made
COLLECTOR_DESTINATION = "checkrein.collector.destination"  # on those: a digest of whom they are for
# On a log record, which has no end time of its own.
END_TIME = "checkrein.end_time_unix_nano"

# The version of the `checkrein.*` attributes. Journals and remote relays outlive a release.
CURRENT_WIRE_VERSION = 1

# Other spellings that instrumentations emit, and the names that they are read as.
RENAMED = {
    "gen_ai.system": "gen_ai.provider.name",
    "gen_ai.usage.prompt_tokens": "gen_ai.usage.input_tokens",
    "gen_ai.usage.completion_tokens": "gen_ai.usage.output_tokens",
    "gen_ai.usage.cache_creation.input_tokens": "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens": "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_read_input_tokens": "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
    "gen_ai.workflow.name": "gen_ai.agent.name",
    "gen_ai.prompt": INPUT_MESSAGES,
    "gen_ai.completion": OUTPUT_MESSAGES,
    "openai.response.service_tier": SERVICE_TIER,
    "gen_ai.openai.response.service_tier": SERVICE_TIER,
}


def label_name(name: str) -> str:
    """An attribute's name as Prometheus and Alertmanager take it."""
    return re.sub(r"[^A-Za-z0-9]", "_", name)
