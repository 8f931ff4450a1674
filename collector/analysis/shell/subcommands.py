"""Finds a tool's subcommand among its options: `kubectl -n prod delete` is `kubectl delete`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, combinations, islice, pairwise

from msgspec.structs import replace

from checkrein.collector.analysis.shell.parser import Command

MOST_READINGS = 64
_LONGEST_SUBCOMMAND = 4  # in words, as in `gcloud compute instances delete`

_KUBECTL = (
    "-n --namespace --context --cluster --kubeconfig -s --server --user --token --as --as-group "
    "--request-timeout -v"
)
_COMPOSE = "-f --file -p --project-name --profile --env-file --project-directory"
# A program -> the options that take a value and may stand before its subcommand.
_VALUED = {
    "kubectl": _KUBECTL,
    "oc": _KUBECTL,
    "helm": "-n --namespace --kube-context --kubeconfig",
    "docker": "-H --host -c --context --config -l --log-level",
    "docker compose": _COMPOSE,
    "docker-compose": _COMPOSE,
    "podman": "-c --connection --url",
    "aws": "--profile --region --endpoint-url --output --query",
    "gcloud": "--project --account --configuration --format --verbosity",
    "az": "--subscription -o --output",
    "gh": "-R --repo",
    "git": "-C -c --git-dir --work-tree --namespace",
    "pulumi": "-C --cwd -s --stack",
    "npm": "--prefix -w --workspace --registry",
    "pnpm": "-C --dir -F --filter",
    "yarn": "--cwd",
    "uv": "--directory --project",
    "cargo": "-C --config -Z --color",
    "go": "-C",
    "make": "-C --directory -f --file",
    "mvn": "-f --file -pl --projects -s --settings -P",
    "systemctl": "-H --host -M --machine",
}


def in_order(command: Command) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Its words without the options that stand before a known tool's subcommand, and those."""
    valued = _VALUED.get(command.program, "").split()
    if not (valued or command.program in ("terraform", "tofu")):  # theirs are `-name=value`
        return (command.program, *command.arguments) if command.argv else (), ()
    words, options, remaining = [command.program], [], iter(command.arguments)
    for word in remaining:
        if word in valued:
            options += [word, *islice(remaining, 1)]
        elif word == "--":
            words += [word, *remaining]
        elif word[:1] == "-" and (len(words) == 1 or word.partition("=")[0] in valued):
            options.append(word)
        else:
            words.append(word)
            if len(words) == 2:
                valued = _VALUED.get(" ".join(words), "").split() or _anywhere(words[0], valued)
            if word[:1] == "-" or len(words) > _LONGEST_SUBCOMMAND:
                words += remaining
    return tuple(words), tuple(options)


def _anywhere(program: str, valued: list[str]) -> list[str]:
    """The options that keep their meaning after the subcommand.

    Most tools give the same letters another one there.
    """
    return valued if program in ("kubectl", "oc", "helm", "aws", "gcloud", "az", "gh") else []


def values_of(command: Command) -> set[str]:
    """The values of its known options, wherever they stand."""
    valued = _VALUED.get(command.program, "").split()
    valued += _VALUED.get(" ".join(in_order(command)[0][:2]), "").split()
    moved = in_order(command)[1]
    words = moved if command.program == "git" else command.arguments
    joined = (word.split("=", 1) for word in words if "=" in word)
    return {value for option, value in chain(pairwise(words), joined) if option in valued}


def other_orders(command: Command) -> Iterator[Command]:
    """What it is if options that we do not know take the word after them. They go to the end."""
    words, valued = command.arguments, _VALUED.get(command.program, "").split()
    doubtful, operands = [], 0
    for place, word in enumerate(words):
        if word == "--" or operands == _LONGEST_SUBCOMMAND:
            break
        before = words[place - 1] if place else ""
        if word[:1] == "-" or before in valued:
            continue
        if before[:1] == "-" and "=" not in before:
            doubtful.append(place)
        else:
            operands += 1
    if command.program == "git":  # its own options are all known
        doubtful = []
    sizes = range(len(doubtful[:6]) + 1)
    for values in chain.from_iterable(combinations(doubtful[:6], size) for size in sizes):
        last = {*values, *(place - 1 for place in values)}
        rest = [word for place, word in enumerate(words) if place not in last]
        first, options = in_order(replace(command, argv=(command.program, *rest)))
        operands_first = sorted(first, key=lambda word: word[:1] == "-")
        after = (*options, *(words[place] for place in sorted(last)))
        yield replace(command, argv=(*operands_first, *after))
