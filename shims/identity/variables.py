"""What an agent's environment says of it: `OTEL_RESOURCE_ATTRIBUTES`, and the job in CI."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from string import Formatter
from urllib.parse import unquote

from checkrein.semconv.attributes import BRANCH, REPOSITORY

OTEL = "OTEL_RESOURCE_ATTRIBUTES"
_PIPELINE, _RUN, _RUN_URL = (f"cicd.pipeline.{name}" for name in ("name", "run.id", "run.url.full"))
_TASK, _TASK_RUN, _TASK_URL = (
    f"cicd.pipeline.task.{name}" for name in ("name", "run.id", "run.url.full")
)
_WORKER = "cicd.worker.name"
# Azure Pipelines gives a whole ref, and follows the name of a shelveset with its owner's address.
_AROUND_NAME = re.compile(r"^refs/(?:heads|tags)/|;[^;@]*@.*")
_JENKINS = {
    _PIPELINE: "{JOB_NAME}",
    _RUN: "{BUILD_NUMBER}",
    _RUN_URL: "{BUILD_URL}",
    _TASK: "{STAGE_NAME}",
    _WORKER: "{NODE_NAME}",
    BRANCH: "{CHANGE_BRANCH} {BRANCH_NAME}",
}

# By a variable that only that system sets. Of several templates, the first that is filled counts.
_SYSTEMS: dict[str, dict[str, str]] = {
    "GITHUB_RUN_ID": {
        _PIPELINE: "{GITHUB_WORKFLOW}",
        _RUN: "{GITHUB_RUN_ID}",
        _RUN_URL: "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}",
        _TASK: "{GITHUB_JOB}",
        _WORKER: "{RUNNER_NAME}",
        REPOSITORY: "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}",
        BRANCH: "{GITHUB_HEAD_REF} {GITHUB_REF_NAME}",
    },
    "GITLAB_CI": {
        _PIPELINE: "{CI_PIPELINE_NAME} {CI_PROJECT_PATH}",
        _RUN: "{CI_PIPELINE_ID}",
        _RUN_URL: "{CI_PIPELINE_URL}",
        _TASK: "{CI_JOB_NAME}",
        _TASK_RUN: "{CI_JOB_ID}",
        _TASK_URL: "{CI_JOB_URL}",
        _WORKER: "{CI_RUNNER_DESCRIPTION}",
        REPOSITORY: "{CI_PROJECT_URL}",
        BRANCH: "{CI_COMMIT_REF_NAME}",
    },
    "BUILDKITE_BUILD_ID": {
        _PIPELINE: "{BUILDKITE_PIPELINE_SLUG}",
        _RUN: "{BUILDKITE_BUILD_ID}",
        _RUN_URL: "{BUILDKITE_BUILD_URL}",
        _TASK: "{BUILDKITE_LABEL}",
        _TASK_RUN: "{BUILDKITE_JOB_ID}",
        _WORKER: "{BUILDKITE_AGENT_NAME}",
        BRANCH: "{BUILDKITE_BRANCH}",
    },
    "CIRCLE_WORKFLOW_ID": {
        _PIPELINE: "{CIRCLE_PROJECT_REPONAME}",
        _RUN: "{CIRCLE_WORKFLOW_ID}",
        _TASK: "{CIRCLE_JOB}",
        _TASK_RUN: "{CIRCLE_BUILD_NUM}",
        _TASK_URL: "{CIRCLE_BUILD_URL}",
        BRANCH: "{CIRCLE_BRANCH} {CIRCLE_TAG}",
    },
    "TF_BUILD": {  # Azure Pipelines
        _PIPELINE: "{BUILD_DEFINITIONNAME}",
        _RUN: "{BUILD_BUILDID}",
        _RUN_URL: "{SYSTEM_COLLECTIONURI}{SYSTEM_TEAMPROJECTID}/_build/results"
        "?buildId={BUILD_BUILDID}",
        _TASK: "{SYSTEM_JOBDISPLAYNAME}",
        _TASK_RUN: "{SYSTEM_JOBID}",
        _WORKER: "{AGENT_NAME}",
        BRANCH: "{SYSTEM_PULLREQUEST_SOURCEBRANCH} {BUILD_SOURCEBRANCH}",
    },
    # Last, since another system's job may set these to call Jenkins.
    "JENKINS_URL": _JENKINS,
    "JENKINS_HOME": _JENKINS,  # the URL is set only if an administrator has given one
}


def _names_in(template: str) -> list[str]:
    return [name for _, name, _, _ in Formatter().parse(template) if name]


_TEMPLATES = " ".join(text for system in _SYSTEMS.values() for text in system.values())
OF_CI = sorted({*_SYSTEMS, *_names_in(_TEMPLATES)})
NAMES = [OTEL, *OF_CI]  # all that a tap copies. No CI system puts a credential in these


def declared(variables: Mapping[str, str]) -> dict[str, str]:
    """The pairs in `OTEL_RESOURCE_ATTRIBUTES`. One that cannot be read costs only itself."""
    found = {}
    for pair in variables.get(OTEL, "").split(","):
        with suppress(ValueError):
            name, value = (unquote(part.strip(), errors="strict") for part in pair.split("=", 1))
            found[name] = value
    return found


def job(variables: Mapping[str, str]) -> dict[str, str]:
    """The attributes of the job in CI, if there is one."""
    system = next((one for sign, one in _SYSTEMS.items() if variables.get(sign)), {})
    found = {
        attribute: template.format_map(variables)
        for attribute, templates in system.items()
        for template in reversed(templates.split())
        if all(map(variables.get, _names_in(template)))
    }
    if BRANCH in found:
        found[BRANCH] = _AROUND_NAME.sub("", found[BRANCH])
    return found
