"""Knows a commit, a push, a pull request or a deploy by its command, and its fate by what was printed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from backbrief.core.shell.exits import CommandResult, LineEnd
from backbrief.core.shell.runners import task_names
from backbrief.core.shell.wrappers import Invocation, operands, option_value
from backbrief.schemas.event import Status
from backbrief.schemas.evidence import DeliveryKind, Observed

PULL_REQUEST_ADDRESS = re.compile(r"https?://[^\s\"']{1,300}/(?:pull|merge_requests|pull-requests)/\d+")
NOTHING_TO_COMMIT = "there was nothing to commit"

_COMMITTED = re.compile(r"^\[(?:detached HEAD|\S+)(?: \(root-commit\))? ([0-9a-f]{7,40})\] ?(.*)", re.MULTILINE)
_PUSHED = re.compile(r"^ *(?:[+*] +)?(?:[0-9a-f]+\.\.\.?[0-9a-f]+|\[new \w+\]) +\S+ -> (\S+)|^Everything up-to", re.M)
_FAILURE = {
    DeliveryKind.COMMIT: re.compile(
        r"^(?:nothing (?:added )?to commit|no changes added to commit|Author identity unknown|Aborting commit"
        r"|husky - .* (?:failed|exited)|- hook id: .*\n- (?:exit code|files were modified)|pre-commit hook.* failed"
        r"|error: gpg failed|fatal: (?:not a git repo|unable to auto-detect))",
        re.MULTILINE,
    ),
    DeliveryKind.PUSH: re.compile(
        r"^(?: ! \[(?:remote )?rejected\]|error: (?:failed to push|src refspec)|fatal: (?:Could not read from remote"
        r"|could not read Username|Authentication failed|unable to access|No configured push|The current branch))",
        re.MULTILINE,
    ),
    DeliveryKind.PULL_REQUEST: re.compile(
        r"^(?:pull request create failed|a pull request for branch|aborted: |.*gh auth login|HTTP 4\d\d)", re.MULTILINE
    ),
    DeliveryKind.DEPLOY: re.compile(
        r"^\W{0,4}(?:error[:!\]]|deploy(?:ment)? failed|failed to deploy|make.{0,4}: \*\*\*|npm (?:ERR!|error))",
        re.MULTILINE | re.IGNORECASE,
    ),
}
_DEPLOYED = re.compile(
    r"^\W{0,4}(?:Deploy(?:ment)? (?:complete|succe|is live)|Deployed\b|Apply complete!|Successfully deployed"
    r"|STATUS: deployed|Current Version ID: |Published \S+ v\d|deployment \S+ successfully rolled out)",
    re.MULTILINE | re.IGNORECASE,
)
_DEPLOYS = re.compile(
    r"(?:netlify|fly|flyctl|wrangler|firebase|serverless|sls|cdk|sam|kamal|eb|azd|sst|vercel|gcloud|az|cap|modal|dokku)"
    r"(?: \S+){0,2} deploy\b|kubectl (?:apply|rollout restart|set image)|helm (?:install|upgrade)|wrangler publish"
    r"|(?:terraform|tofu) apply|(?:pulumi|railway|azd) up|docker stack deploy|vercel$|ansible-playbook .*deploy"
    r"|(?:npm|pnpm|yarn|cargo|uv|poetry) publish|twine upload|gem push"
    r"|aws (?:cloudformation deploy|deploy create-deployment|ecs update-service|lambda update-function-code)"
)
_DEPLOY_SCRIPT = re.compile(r"(?:re)?deploy(?:[-:_](?!check|status|test|log|dry|plan)[\w:-]+)?(?:\.\w{2,3})?")
_ONLY_ASKS = ("--help", "-h", "--version", "--dryrun")
_GIT_OPTIONS = ("-C", "-c", "--git-dir", "--work-tree")
_TOOLS = (
    (re.compile(r"create_?(?:pull_?request|merge_?request|pr)$", re.IGNORECASE), DeliveryKind.PULL_REQUEST),
    (re.compile(r"git_commit$"), DeliveryKind.COMMIT),
    (re.compile(r"git_push$|push_files$"), DeliveryKind.PUSH),
    (re.compile(r"(?:^|__|\.)deploy(?:_[a-z_]+)?$"), DeliveryKind.DEPLOY),
)


@dataclass(slots=True)
class DeliveryRun:
    call: Invocation
    kind: DeliveryKind
    identifier: str | None = None
    subject: str | None = None
    shown: CommandResult | None = None
    """What the output says of it."""


@lru_cache(maxsize=256)
def tool_delivery(tool: str) -> DeliveryKind | None:
    """For tools that do it themselves, such as an MCP server's."""
    return next((kind for pattern, kind in _TOOLS if pattern.search(tool)), None)


def find_deliveries(calls: Sequence[Invocation], end: LineEnd) -> list[DeliveryRun]:
    output, exited_zero = end.output, end.status is Status.PASSED and not end.exit_code
    attempts = [DeliveryRun(call, kind) for call in calls for kind in _kinds(call)]
    if not attempts:
        return []
    commits = list(_COMMITTED.finditer(output))
    for attempt in attempts:
        if attempt.kind is DeliveryKind.COMMIT:
            _read_commit(attempt, commits, output)
        elif not (exited_zero and attempt.call.step.decides) and _FAILURE[attempt.kind].search(output):
            attempt.shown = CommandResult(Observed.FAILED, "an error in its output")
        else:
            _read_success(attempt, output)
    # Most merges make no commit, and one that stops at a conflict is no failed commit.
    return [attempt for attempt in attempts if attempt.shown or _git_words(attempt.call)[:1] != ["merge"]]


def _git_words(call: Invocation) -> list[str]:
    return operands(call.args, _GIT_OPTIONS) if call.program == "git" else []


def _kinds(call: Invocation) -> list[DeliveryKind]:
    if any(arg.startswith("--dry-run") or arg in _ONLY_ASKS for arg in call.args):
        return []
    if words := _git_words(call):
        if words[0] == "push" and {"-n", "--delete", "-d"}.isdisjoint(call.args):
            return [DeliveryKind.PUSH, *([DeliveryKind.DEPLOY] if words[1:2] in (["heroku"], ["dokku"]) else [])]
        commits = words[0] in ("commit", "cherry-pick", "revert", "merge")
        return [DeliveryKind.COMMIT] if commits and {"--abort", "--no-commit"}.isdisjoint(call.args) else []
    spoken = " ".join([call.program, *operands(call.args, ("-n", "--namespace", "--context", "-R", "--repo"))[:4]])
    if spoken.startswith(("gh pr create", "glab mr create", "hub pull-request")):
        return [DeliveryKind.PULL_REQUEST]
    if _DEPLOYS.match(spoken) or any(_DEPLOY_SCRIPT.fullmatch(name) for name in (call.program, *task_names(call))):
        return [DeliveryKind.DEPLOY]
    return []


def _read_commit(attempt: DeliveryRun, unclaimed: list[re.Match[str]], output: str) -> None:
    message = option_value(attempt.call.args, "-m", "-am", "-qm", "-qam", "-aqm", "-sm", "--message")
    subject = attempt.subject = (message or attempt.call.step.heredoc).strip().partition("\n")[0][:200] or None
    if _git_words(attempt.call)[0] == "merge":
        attempt.shown = CommandResult(Observed.PASSED, "git's own line") if "Merge made by" in output else None
        return
    is_literal = subject is not None and "$" not in subject
    line = next((line for line in unclaimed if not is_literal or line[2].startswith((subject or "")[:40])), None)
    logged = subject and re.search(rf"(?m)^(?:\* )?([0-9a-f]{{7,40}}) (?:\(.*?\) )?{re.escape(subject)}$", output)
    if line:
        unclaimed.remove(line)
        attempt.identifier, attempt.subject = line[1], line[2][:200]
        attempt.shown = CommandResult(Observed.PASSED, "git's own line")
    elif logged:
        attempt.identifier, attempt.shown = logged[1], CommandResult(Observed.PASSED, "it is in the log that followed")
    elif _FAILURE[DeliveryKind.COMMIT].search(output) and not _is_quiet(attempt.call):
        attempt.shown = CommandResult(
            Observed.FAILED, NOTHING_TO_COMMIT if " to commit" in output else "git made no commit"
        )


def _is_quiet(call: Invocation) -> bool:
    """A quiet commit prints nothing, so "nothing to commit" may be a later `git status` speaking."""
    return any(arg == "--quiet" or re.fullmatch(r"-[a-z]{0,2}q[a-z]{0,2}", arg) for arg in call.args)


def _read_success(attempt: DeliveryRun, output: str) -> None:
    if attempt.kind is DeliveryKind.PUSH:
        # A fetch or a pull prints the same lines, under "From".
        found = (
            _PUSHED.search(output, max(output.rfind("\nTo "), 0)) if re.search(r"(?m)^(?:To |Every)", output) else None
        )
        attempt.identifier = (found and found[1]) or next(iter(_git_words(attempt.call)[2:]), None)
    elif attempt.kind is DeliveryKind.PULL_REQUEST:
        found = PULL_REQUEST_ADDRESS.search(output)
        attempt.identifier = found[0] if found else None
        attempt.subject = option_value(attempt.call.args, "--title", "-t")
    else:
        found = _DEPLOYED.search(output)
    attempt.shown = CommandResult(Observed.PASSED, "its own output") if found else None
