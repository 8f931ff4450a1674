"""Records an in-house harness's runs as OpenTelemetry, for Checkrein to check. See docs/sdk.md.

Importing this loads neither OpenTelemetry nor the schema; making a `Harness` does.
"""

from checkrein.shims.sdk.harness import Harness
from checkrein.shims.sdk.run import Budget, Compaction, ModelCall, Permission, Run, ToolCall

__all__ = ["Budget", "Compaction", "Harness", "ModelCall", "Permission", "Run", "ToolCall"]
