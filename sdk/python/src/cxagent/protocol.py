# sdk/python/generate.py writes this file. Run that instead of editing it.
# ruff: noqa
# fmt: off
"""The protocol's requests, replies and events.

A field that holds a word also takes any `str`, since a newer daemon may send a new word.
"""

from __future__ import annotations

import dataclasses as _dataclasses
import typing as _typing

from . import _wire


Approver: _typing.TypeAlias = _typing.Literal["rule", "classifier", "person", "boundary", "policy", "sandbox", "hook"]
"""`boundary`: The call needs no approval in this folder and mode.

`policy`: The setting `onAsk`.

`sandbox`: The edit mode `contained`, in which the sandbox takes the place of an approval.

`hook`: A hook of the config's or of a plugin's."""


AskKind: _typing.TypeAlias = _typing.Literal["permission", "question", "plan"]


AttachmentKind: _typing.TypeAlias = _typing.Literal["text", "image"]


CheckPurpose: _typing.TypeAlias = _typing.Literal["setup", "hook"]
"""Marks another command of the user's that is run and shown as a check is.

`setup`: It is `worktree.setup`.

`hook`: It is a git hook that a merge runs."""


CheckResult: _typing.TypeAlias = _typing.Literal["ok", "warning", "failed"]


Decision: _typing.TypeAlias = _typing.Literal["allow", "deny", "always"]
"""`always`: Allows, and stores the ask's `rule`."""


Delegation: _typing.TypeAlias = _typing.Literal["fan-out", "single"]


Delivery: _typing.TypeAlias = _typing.Literal["queue", "steer"]
"""What becomes of a prompt that arrives during a turn.

`queue`: It is a turn of its own, after the others.

`steer`: It joins the running turn after the current step."""


DirectoryState: _typing.TypeAlias = _typing.Literal["selected", "missing", "superseded", "empty"]
"""`superseded`: It has skills, but another directory comes first.

`empty`: It has no valid skill."""


EditMode: _typing.TypeAlias = _typing.Literal["always-ask", "accept-edits", "auto", "contained"]


Effect: _typing.TypeAlias = _typing.Literal["allow", "deny", "ask"]


Effort: _typing.TypeAlias = _typing.Literal["none", "minimal", "low", "medium", "high", "xhigh", "max", "default"]
"""`default`: The instance's `reasoning`, or else the model's own."""


ErrorKind: _typing.TypeAlias = _typing.Literal["auth", "quota", "provider", "context", "config", "schema", "storage", "internal", "hook"]


FileStatus: _typing.TypeAlias = _typing.Literal["added", "modified", "removed"]


FiringOutcome: _typing.TypeAlias = _typing.Literal["completed", "skipped", "failed", "limited", "cancelled"]
"""`limited`: A rate limit stopped it.

`cancelled`: The session was cancelled, or the automation disarmed, while it ran."""


Hook: _typing.TypeAlias = _typing.Literal["turn_start", "turn_end", "tool_before", "tool_after", "ask", "session_start", "session_end", "prompt", "permission", "stop", "compact_before", "compact_after"]
"""A moment at which a plugin can act."""


Interruption: _typing.TypeAlias = _typing.Literal["stopped", "crashed"]
"""What happened to the daemon."""


KeyBindings: _typing.TypeAlias = _typing.Literal["emacs", "vi"]


Level: _typing.TypeAlias = _typing.Literal["info", "warning", "error"]


Limit: _typing.TypeAlias = _typing.Literal["steps", "tokens", "seconds", "output", "until", "cost"]
"""The limit that ended a `capped` turn.

`output`: The model's output limit cut the answer again and again.

`until`: The check failed at its last try.

`cost`: The next request could have passed `budget.cost` or the config's `limits.costPerDay`."""


McpStatus: _typing.TypeAlias = _typing.Literal["starting", "ready", "needs-login", "failed", "disabled"]


MergeOutcome: _typing.TypeAlias = _typing.Literal["merged", "conflict", "check-failed", "up-to-date", "failed"]
"""`up-to-date`: The branch had all the work already.

`failed`: A hook refused, local changes are in the way, or the merge was cancelled."""


OnAsk: _typing.TypeAlias = _typing.Literal["wait", "deny", "allow"]
"""What happens when a call needs a person's approval."""


Outcome: _typing.TypeAlias = _typing.Literal["completed", "cancelled", "interrupted", "stuck", "failed", "capped"]
"""`capped`: A limit was reached, which `limit` names."""


Refuser: _typing.TypeAlias = _typing.Literal["classifier", "person", "hook", "rule", "policy"]
"""Who or what kept a call from running.

`rule`: A deny rule, or a limit that works like one, such as plan mode.

`policy`: The call needed a person, and by the setting `onAsk` nobody could be asked."""


ResetReason: _typing.TypeAlias = _typing.Literal["compacted", "cleared", "trimmed"]
"""`trimmed`: Old tool output was dropped."""


Resolution: _typing.TypeAlias = _typing.Literal["allow", "always", "deny", "answered", "withdrawn"]
"""How an ask ended."""


SandboxMode: _typing.TypeAlias = _typing.Literal["always", "off", "unreviewed"]
"""Which commands run in the kernel sandbox.

`unreviewed`: Those that no person, rule or policy approved."""


ScriptKind: _typing.TypeAlias = _typing.Literal["workflow", "automation", "plugin"]


ScriptPlace: _typing.TypeAlias = _typing.Literal["project", "personal", "shipped"]
"""Where a script is from. Each place hides the scripts of the same name in those after it."""


SessionKind: _typing.TypeAlias = _typing.Literal["interactive", "script", "one-shot"]
"""Whom a session serves. A prompt that is not `scripted` makes any session `interactive`.

`interactive`: A person works in it.

`script`: A script works in it, so an editor doesn't take it up unasked.

`one-shot`: A script made it for one turn. It expires unless it has a name."""


SettingState: _typing.TypeAlias = _typing.Literal["in-force", "waiting", "kept"]


SkillScope: _typing.TypeAlias = _typing.Literal["project", "personal", "builtin"]


Status: _typing.TypeAlias = _typing.Literal["idle", "running", "asking", "closed", "waiting", "parked"]
"""`waiting`: Waiting for a provider slot.

`parked`: Waiting for a provider to come back, or for its rate limit to pass."""


TodoStatus: _typing.TypeAlias = _typing.Literal["pending", "in_progress", "completed", "cancelled"]


Withholder: _typing.TypeAlias = _typing.Literal["config", "session", "prompt", "agent-type", "mode", "unattended"]
"""What keeps a tool from a model.

`config`: The key `llmAgent.tools`.

`session`: The session's `tools`.

`prompt`: The `tools` in a prompt's `overrides`.

`agent-type`: Being a sub-agent of that type.

`mode`: The delegation `single`.

`unattended`: The conversation began with nobody there to answer."""


Work: _typing.TypeAlias = _typing.Literal["build", "plan"]
"""Whether the agent may change anything.

`plan`: The agent only reads, until the user approves its plan."""


WorkflowStatus: _typing.TypeAlias = _typing.Literal["running", "completed", "failed", "stopped", "interrupted"]
"""`interrupted`: The daemon was stopped, or could not take the run up after a crash."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class AgentTypeInfo(_wire.Shape):
    name: str
    shipped: bool
    description: str | None = None
    """What the parent reads, and chooses the type by."""
    briefing: str | None = None
    """What the child reads."""
    provider: str | None = None
    """Absent when it is the parent's, as with `maxTurns` and `tools`."""
    max_turns: int | None = None
    tools: list[str] | None = None
    """A tool selection."""
    read_only: bool | None = None
    """Whether the gate lets it change nothing, other than a planner's plan."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class AgentTypeReport(_wire.Shape):
    name: str
    shipped: bool
    description: str | None = None
    """What the parent reads, and chooses the type by."""
    briefing: str | None = None
    """What the child reads."""
    provider: str | None = None
    """Absent when it is the parent's, as with `maxTurns` and `tools`."""
    max_turns: int | None = None
    tools: list[str] | None = None
    """A tool selection."""
    read_only: bool | None = None
    """Whether the gate lets it change nothing, other than a planner's plan."""
    text: str
    """The same for people."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class AgentTypes(_wire.Shape):
    types: list[AgentTypeInfo]
    withheld_by: Withholder | str | None = None
    """Set when no sub-agent can be started, because the tool `agent` is withheld."""
    text: str
    """The same for people."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ArmedAutomation(_wire.Shape):
    session_id: str
    session_name: str | None = None
    name: str
    args: dict[str, _typing.Any]
    """With the defaults filled in."""
    state: dict[str, _typing.Any]
    """An untrusted value appears as `{\"$untrusted\": value}`."""
    triggers: list[str]
    """What it reacts to, for people."""
    armed_at: str
    next_at: str | None = None
    """When it fires next, if that is known."""
    paused: bool
    """A cancel has paused it until the session's next prompt."""
    failures: int
    """How many firings in a row have failed."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ArmedAutomations(_wire.Shape):
    automations: list[ArmedAutomation]


@_dataclasses.dataclass(kw_only=True, repr=False)
class Ask(_wire.Shape):
    """A permission request, a question or a plan that waits for a person."""
    ask_id: str
    kind: AskKind | str
    summary: str
    call_id: str | None = None
    child_id: str | None = None
    tool: str | None = None
    arguments: dict[str, _typing.Any] | None = None
    paths: list[str] | None = None
    """Real paths: links and `..` are resolved."""
    reason: str | None = None
    """Why the gate asks."""
    rule: str | None = None
    """What `always` would store. Without it, `always` allows once."""
    diff: str | None = None
    questions: list[Question] | None = None
    plan: str | None = None
    """The whole plan, in Markdown."""
    edit_modes: list[str] | None = None
    """The edit modes to which the approval of a plan can change."""
    plugin: str | None = None
    """The plugin that makes the call. No `tool.started` or `tool.finished` then has its `callId`."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class AskClosedEvent(_wire.Shape):
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str
    """The name that the answering client gave in `initialize`, else `client`; `daemon`; or `rule`."""
    by_client_id: str | None = None
    type: _typing.Literal["ask.closed"] = "ask.closed"
    ask_id: str
    decision: Resolution | str
    by_label: str | None = None
    """The label that this client gave, which tells it from others of its name."""
    reason: str | None = None
    answers: list[list[str]] | None = None
    rule: str | None = None
    """What `always` stores, if the answer changed the ask's `rule`."""
    edits: str | None = None
    """The edit mode that was chosen along with a plan."""
    amended: bool | None = None
    """The answer has replaced the content that the edit writes."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class AskDetail(_wire.Shape):
    """A permission request, a question or a plan that waits for a person."""
    ask_id: str
    kind: AskKind | str
    summary: str
    call_id: str | None = None
    child_id: str | None = None
    tool: str | None = None
    arguments: dict[str, _typing.Any] | None = None
    paths: list[str] | None = None
    """Real paths: links and `..` are resolved."""
    reason: str | None = None
    """Why the gate asks."""
    rule: str | None = None
    """What `always` would store. Without it, `always` allows once."""
    diff: str | None = None
    questions: list[Question] | None = None
    plan: str | None = None
    """The whole plan, in Markdown."""
    edit_modes: list[str] | None = None
    """The edit modes to which the approval of a plan can change."""
    plugin: str | None = None
    """The plugin that makes the call. No `tool.started` or `tool.finished` then has its `callId`."""
    before: str | None = None
    """The file's text now. It is null if the file is new, and absent if `after` is."""
    after: str | None = None
    """The text that the edit would write."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class AskOpenedEvent(_wire.Shape):
    """A permission request, a question or a plan that waits for a person."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["ask.opened"] = "ask.opened"
    ask_id: str
    kind: AskKind | str
    summary: str
    call_id: str | None = None
    child_id: str | None = None
    tool: str | None = None
    arguments: dict[str, _typing.Any] | None = None
    paths: list[str] | None = None
    """Real paths: links and `..` are resolved."""
    reason: str | None = None
    """Why the gate asks."""
    rule: str | None = None
    """What `always` would store. Without it, `always` allows once."""
    diff: str | None = None
    questions: list[Question] | None = None
    plan: str | None = None
    """The whole plan, in Markdown."""
    edit_modes: list[str] | None = None
    """The edit modes to which the approval of a plan can change."""
    plugin: str | None = None
    """The plugin that makes the call. No `tool.started` or `tool.finished` then has its `callId`."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class AssistantDeltaEvent(_wire.Shape):
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["assistant.delta"] = "assistant.delta"
    text: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class AssistantMessageEvent(_wire.Shape):
    """A whole reply. It replaces the deltas before it."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["assistant.message"] = "assistant.message"
    text: str
    tool_calls: list[ToolCall]
    partial: bool | None = None
    """True when the reply was cut short."""
    reasoning: str | None = None
    """What the model showed of its reasoning. It replaces the `reasoning.delta`s before it."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class AttachedClient(_wire.Shape):
    client_id: str
    name: str
    """The name that the client gave in `initialize`, else `client`."""
    label: str | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class AutomationHistory(_wire.Shape):
    firings: list[Firing]


@_dataclasses.dataclass(kw_only=True, repr=False)
class AutomationValidation(_wire.Shape):
    valid: bool
    """Whether no firing failed."""
    firings: list[Firing]
    commands: list[str]
    """The slash commands with which a person approves it, if need be, and arms it."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Budget(_wire.Shape):
    """What a turn may spend, sub-agents included."""
    tokens: int | None = None
    """Input plus output."""
    seconds: float | None = None
    cost: float | None = None
    """In the currency of the prices. No request is sent that could cost more than is left."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class CallProgressEvent(_wire.Shape):
    """The model is still writing a long tool call. The next `assistant.message` replaces this."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["call.progress"] = "call.progress"
    name: str
    """The tool."""
    path: str | None = None
    """The file that the call names, as the model wrote it, if that has come yet."""
    bytes: int
    """The size of the arguments so far."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Cancelled(_wire.Shape):
    unsent: list[str]
    """The texts that the model never saw."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ChangeCount(_wire.Shape):
    files: int
    lines_added: int
    lines_removed: int


@_dataclasses.dataclass(kw_only=True, repr=False)
class ChangedDaemonEvent(_wire.Shape):
    type: _typing.Literal["changed"] = "changed"
    session: Session


@_dataclasses.dataclass(kw_only=True, repr=False)
class ChangedFile(_wire.Shape):
    path: str
    status: FileStatus | str
    diff: str
    """A patch in git's format. It is empty if the content can't be shown."""
    conflict: bool
    """Whether someone else has changed the file too, so that a rewind would leave it."""
    uncertain: bool
    """Whether someone else may have made the change."""
    lines_added: int
    lines_removed: int
    caveat: str | None = None
    """Why the diff is missing or can't be applied."""
    before: str | None = None
    """The old text, if `path` names this file, and it was a text file."""
    after: str | None = None
    """The new text, likewise."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Changes(_wire.Shape):
    files: list[ChangedFile]
    """The files and links, in the order of their paths."""
    root: str
    """The names in the diffs start here: at the root of the repository, or else the session's folder."""
    remarks: list[str] = _dataclasses.field(default_factory=list)
    """Sentences about what the record lacks."""
    next_offset: int | None = None
    """Present if more files follow than fit into one reply."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Check(_wire.Shape):
    name: str
    result: CheckResult | str
    detail: str
    fix: str | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class CheckFinished(_wire.Shape):
    """How one run of the check ended."""
    call_id: str
    command: str
    exit_code: int | None = None
    """Absent if the command didn't exit by itself."""
    output: str
    """The end of its output. It replaces the live output."""
    stopped: bool | None = None
    """True if a cancel, the time budget or the daemon's end stopped it. That counts as no try."""
    purpose: CheckPurpose | str | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class CheckFinishedEvent(_wire.Shape):
    """How one run of the check ended."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["check.finished"] = "check.finished"
    call_id: str
    command: str
    exit_code: int | None = None
    """Absent if the command didn't exit by itself."""
    output: str
    """The end of its output. It replaces the live output."""
    stopped: bool | None = None
    """True if a cancel, the time budget or the daemon's end stopped it. That counts as no try."""
    purpose: CheckPurpose | str | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class CheckStartedEvent(_wire.Shape):
    """The model has given its answer, and the check runs."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["check.started"] = "check.started"
    call_id: str
    """The `tool.output` events with this id are its live output."""
    command: str
    attempt: int
    """Which try this is, from 1."""
    tries: int
    purpose: CheckPurpose | str | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class CheckedFiles(_wire.Shape):
    withheld: list[WithheldFile]


@_dataclasses.dataclass(kw_only=True, repr=False)
class ClientInfo(_wire.Shape):
    name: str
    version: str | None = None
    label: str | None = None
    """Tells this client from others of its name, as a window's title or a job's number does."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ClientTool(_wire.Shape):
    """A call of this tool is a `tool.started` with its owner's `clientId`."""
    name: str
    """At most 64 letters, digits, `_` and `-`."""
    description: str
    input_schema: dict[str, _typing.Any]
    """A JSON Schema of the arguments."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class CommandInfo(_wire.Shape):
    name: str
    """Without the slash."""
    description: str
    argument_hint: str | None = None
    path: str | None = None
    """The file of a custom command, or the folder of its plugin."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class CommandOutput(_wire.Shape):
    text: str
    """For people."""
    data: _typing.Any = None
    """The same for programs."""
    turn_id: str | None = None
    """The turn that the command started."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Commands(_wire.Shape):
    commands: list[CommandInfo]
    """The built-in ones first."""
    skipped: list[SkippedFile]
    """Files of custom commands that are not used."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ConfigDaemonEvent(_wire.Shape):
    """The config's file has changed, or was read again."""
    type: _typing.Literal["config"] = "config"
    config: ConfigReport


@_dataclasses.dataclass(kw_only=True, repr=False)
class ConfigImport(_wire.Shape):
    path: str
    """The config file."""
    files: list[ImportedFile]


@_dataclasses.dataclass(kw_only=True, repr=False)
class ConfigReport(_wire.Shape):
    """It holds no secret."""
    path: str
    exists: bool
    errors: list[str]
    """While there are any, the last good config stays in force."""
    warnings: list[str]
    providers: list[ProviderInfo]
    default_provider: str | None = None
    classifier: str | None = None
    """The instance that reviews actions. Without one, there is no edit mode `auto`."""
    ui: UiConfig


@_dataclasses.dataclass(kw_only=True, repr=False)
class ContextResetEvent(_wire.Shape):
    """The model's context was shortened or emptied. The log keeps everything."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["context.reset"] = "context.reset"
    reason: ResetReason | str
    summary: str | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class ContextUse(_wire.Shape):
    """The size of the model's context, in tokens."""
    used: int
    window: int | None = None
    """Absent when it is not known."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Continued(_wire.Shape):
    turn_id: str
    """The new turn. Asking again gives the same one."""
    queued: list[str] = _dataclasses.field(default_factory=list)
    """The new turns of the prompts that waited behind it."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Correction(_wire.Shape):
    """A word that the manual lacks, and those that were searched for in its place."""
    word: str
    to: list[str]


@_dataclasses.dataclass(kw_only=True, repr=False)
class DaemonInfo(_wire.Shape):
    version: str
    pid: int
    outdated: bool | None = None
    """The daemon's program file has been replaced since it started."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class DaemonStatus(_wire.Shape):
    version: str
    pid: int
    socket: str
    config_file: str
    log_file: str
    started_at: str
    warnings: list[str]
    endpoints: list[Endpoint]
    loaded_sessions: int
    """Sessions in memory."""
    running_turns: int
    connections: int
    restart_failure: str | None = None
    """Why the new program did not start, if this daemon is the old one that went on in its place."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Deleted(_wire.Shape):
    kept_worktree: str | None = None
    """The session's worktree, if that stays."""
    kept_reason: str | None = None
    """Why it stays."""
    kept_files: list[str] = _dataclasses.field(default_factory=list)
    """The first 20 of the ignored files that keep it, relative to the worktree."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class DeletedDaemonEvent(_wire.Shape):
    type: _typing.Literal["deleted"] = "deleted"
    session_id: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class Diagnosis(_wire.Shape):
    checks: list[Check]


@_dataclasses.dataclass(kw_only=True, repr=False)
class Disarmed(_wire.Shape):
    names: list[str]


@_dataclasses.dataclass(kw_only=True, repr=False)
class DocsHit(_wire.Shape):
    address: str
    snippet: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class DocsHits(_wire.Shape):
    hits: list[DocsHit]
    """The best first, and at most 8."""
    corrections: list[Correction]


@_dataclasses.dataclass(kw_only=True, repr=False)
class DocsPage(_wire.Shape):
    name: str
    """Its address."""
    title: str
    summary: str
    bytes: int
    headings: list[str]
    """What may follow `#` in its address."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class DocsPages(_wire.Shape):
    pages: list[DocsPage]


@_dataclasses.dataclass(kw_only=True, repr=False)
class DocsText(_wire.Shape):
    address: str
    """In its full form, such as `cxagent-docs/skills#loading`."""
    text: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class Done(_wire.Shape):
    """The result of a method that has nothing to report."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Endpoint(_wire.Shape):
    """A model server, and the requests to it."""
    url: str
    """Scheme, host and port."""
    limit: int
    """The most requests in flight; 0 is no limit."""
    active: int
    waiting: int
    holders: list[str]
    """The sessions that hold its slots."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class EventPage(_wire.Shape):
    """A page of the log. `E` can be raw JSON, for a reader that passes events on unparsed."""
    events: list[Event]
    head: int
    """The `seq` of the session's newest event."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class FileAttachment(_wire.Shape):
    """A text file, an image or a folder's listing, which the daemon reads when the prompt arrives."""
    type: _typing.Literal["file"] = "file"
    path: str
    """Absolute, or relative to the session's folder."""
    data: str | None = None
    """The content in base64, from a client on another machine. `path` then only names it."""
    start_line: int | None = None
    """Attaches a text file only from this line on. The first line is 1."""
    end_line: int | None = None
    """The last line to attach."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Files(_wire.Shape):
    files: list[str]
    """Relative to the folder, best first. A query that is itself the path of a file comes first."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Firing(_wire.Shape):
    """One run of an automation's body."""
    name: str
    time: str
    trigger: str
    """`armed`, `idle`, `needs_input`, `schedule` or `workflow_finished`."""
    outcome: FiringOutcome | str
    reason: str | None = None
    """Why it was not `completed`. A failure names the file and line."""
    actions: list[FiringAction]
    """What it did, in order."""
    turn_id: str | None = None
    """The turn that its message started."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class FiringAction(_wire.Shape):
    function: str
    """`message`, `notify`, `http`, `start_workflow`, `log` or `disarm`."""
    text: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class Folder(_wire.Shape):
    path: str
    """The real path."""
    trusted: bool | None = None
    """Null until someone has decided."""
    contained: bool | None = None
    """The answer to the terminal's offer of the edit mode `contained`, if there is one."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Forwarded(_wire.Shape):
    local_port: int
    """The port that is open on `127.0.0.1`."""
    url: str
    """The same as a URL, such as `http://127.0.0.1:41873`."""
    listening: bool
    """Whether the session's server takes connections already."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ImageAttachment(_wire.Shape):
    type: _typing.Literal["image"] = "image"
    media_type: str
    data: str
    """Base64."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ImportedFile(_wire.Shape):
    """One file of another agent."""
    path: str
    problem: str | None = None
    """Why none of it can be used."""
    added: list[ImportedSetting]
    """Its settings that the config didn't have."""
    notes: list[str]
    """A sentence for each part that is left out or changed."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ImportedSetting(_wire.Shape):
    key: str
    """Such as `permissions.deny` or `mcp.docs`. It is `CXAGENT.md` for a line of that file."""
    value: _typing.Any


@_dataclasses.dataclass(kw_only=True, repr=False)
class Initialized(_wire.Shape):
    protocol_version: int
    daemon: DaemonInfo
    client_id: str | None = None
    """Stands for this connection in events. No other connection ever has it."""
    capabilities: list[str]
    """The methods that this daemon serves."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class LastCheck(_wire.Shape):
    command: str
    passed: bool


@_dataclasses.dataclass(kw_only=True, repr=False)
class LoggedOut(_wire.Shape):
    warning: str | None = None
    """Why the tokens could not be revoked. They are deleted all the same."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Match(_wire.Shape):
    """A session's newest message that has all the words of a query."""
    seq: int
    snippet: str
    """One line of the text around the first word."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class McpLogin(_wire.Shape):
    login_id: str
    url: str
    """For the user to open in a browser."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class McpReport(_wire.Shape):
    servers: list[McpServerInfo]
    """By name."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class McpResult(_wire.Shape):
    text: str
    """What a model would read, without the cap."""
    is_error: bool
    content: list[_typing.Any]
    """MCP's content blocks."""
    structured_content: _typing.Any = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class McpServer(_wire.Shape):
    """A server, with the keys that it would have in the config. `${NAME}` is not replaced here."""
    command: list[str] | None = None
    """A program and its arguments. Give this or `url`."""
    cwd: str | None = None
    """Absolute, or relative to the session's folder."""
    env: dict[str, str] | None = None
    url: str | None = None
    """The address of a streamable HTTP server."""
    headers: dict[str, str] | None = None
    enabled: bool | None = None
    """False, on its own, switches the config's server of this name off for the session."""
    timeout_ms: int | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class McpServerInfo(_wire.Shape):
    name: str
    status: McpStatus | str
    reason: str | None = None
    """Why it is not ready."""
    stderr: str | None = None
    """The end of its stderr, along with any lines on stdout that were not messages."""
    protocol_version: str | None = None
    """The revision of MCP that it speaks."""
    pid: int | None = None
    instructions: str | None = None
    tools: list[McpToolInfo]
    """Those that models are offered."""
    warnings: list[str]
    """Names each tool that is left out, and why."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class McpToolInfo(_wire.Shape):
    name: str
    """What the server calls it."""
    offered_as: str
    """What models and permission rules call it."""
    description: str
    input_schema: _typing.Any
    """As the server sent it."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Merged(_wire.Shape):
    outcome: MergeOutcome | str
    into: str
    text: str
    """What happened, for people."""
    commit: str | None = None
    """The commit that the merge has put at the tip of `into`."""
    conflicts: list[str] = _dataclasses.field(default_factory=list)
    """The files that conflict, relative to the top of the repository."""
    check: CheckFinished | None = None
    """How the check ended, if it ran."""
    removed: bool | None = None
    """Whether the worktree is gone, if `remove` asked for that."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ModelInfo(_wire.Shape):
    """A figure that is not known is left out."""
    name: str
    """What the setting `provider` takes for this model: `INSTANCE` or `INSTANCE/MODEL`."""
    provider: str
    """The name of the instance."""
    model: str
    window: int | None = None
    max_output_tokens: int | None = None
    pricing: ModelPrices | None = None
    efforts: list[str] | None = None
    """The values of the setting `effort` that make a difference to it, from the lowest."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ModelPrices(_wire.Shape):
    """Prices for a million tokens. The two cache prices default to `input`."""
    input: float
    output: float
    cached_input: float | None = None
    cache_write: float | None = None
    currency: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class Models(_wire.Shape):
    models: list[ModelInfo]
    """Each instance's own model comes first, and then its others, the most suitable first."""
    default: str | None = None
    """The name of the model that a new session gets."""
    warnings: list[str]
    """Why a server's own list is missing."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class NamedSpend(_wire.Shape):
    name: str
    requests: int
    input_tokens: int
    """Cached ones included."""
    cached_tokens: int
    output_tokens: int
    cost: float | None = None
    currency: str | None = None
    """The currency of `cost`. Absent means `USD`, and `XXX` marks a sum of several."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class NoticeEvent(_wire.Shape):
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["notice"] = "notice"
    level: Level | str
    text: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class Offer(_wire.Shape):
    name: str
    """Names the offer, and the instance that `setup/apply` writes, with a number if it is taken."""
    kind: str
    base_url: str
    models: list[str]
    """The most suitable first."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Offers(_wire.Shape):
    offers: list[Offer]
    missing: list[str]
    """Each place that was tried in vain, with the reason."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class OpenAsk(_wire.Shape):
    """A permission request, a question or a plan that waits for a person."""
    session_id: str
    session_name: str | None = None
    ask_id: str
    kind: AskKind | str
    summary: str
    call_id: str | None = None
    child_id: str | None = None
    tool: str | None = None
    arguments: dict[str, _typing.Any] | None = None
    paths: list[str] | None = None
    """Real paths: links and `..` are resolved."""
    reason: str | None = None
    """Why the gate asks."""
    rule: str | None = None
    """What `always` would store. Without it, `always` allows once."""
    diff: str | None = None
    questions: list[Question] | None = None
    plan: str | None = None
    """The whole plan, in Markdown."""
    edit_modes: list[str] | None = None
    """The edit modes to which the approval of a plan can change."""
    plugin: str | None = None
    """The plugin that makes the call. No `tool.started` or `tool.finished` then has its `callId`."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class OpenAsks(_wire.Shape):
    asks: list[OpenAsk]


@_dataclasses.dataclass(kw_only=True, repr=False)
class Parked(_wire.Shape):
    """Why a turn waits for its provider, and for how long."""
    reason: str
    """How the last attempt failed."""
    retry_at: str
    """When the request is sent again."""
    give_up_at: str
    """When the waiting ends at the latest."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class PluginCalledEvent(_wire.Shape):
    """A call that a plugin makes has passed the gate. Its result goes to the plugin alone."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["plugin.called"] = "plugin.called"
    plugin: str
    call_id: str
    """As in the ask, if there was one."""
    name: str
    """The tool."""
    summary: str
    approved_by: Approver | str
    child_id: str | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class PluginInfo(_wire.Shape):
    """A plugin that is invalid or not approved adds nothing."""
    kind: ScriptKind | str
    name: str
    description: str
    place: ScriptPlace | str
    path: str | None = None
    """Its file, or a plugin's folder. A shipped script has none."""
    digest: str
    """Stands for its exact bytes."""
    approved: bool
    """Whether it may run. Only a project's scripts need approval."""
    problem: str | None = None
    """Why it can't run, with the file and line."""
    tools: list[str]
    commands: list[str]
    """Without the slash."""
    hooks: list[Hook | str]
    hints: list[str]


@_dataclasses.dataclass(kw_only=True, repr=False)
class PluginList(_wire.Shape):
    plugins: list[PluginInfo]


@_dataclasses.dataclass(kw_only=True, repr=False)
class ProjectFile(_wire.Shape):
    path: str
    """Relative to the root, unless the file lies outside the project."""
    problem: str | None = None
    """Why it can't be read, with the line."""
    settings: list[ProjectSetting]
    unsupported: list[str]
    """A sentence for each part of the file that has no effect."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ProjectReport(_wire.Shape):
    root: str
    digest: str
    """Stands for the exact settings in the project's files."""
    needs_approval: bool
    """Whether a setting is `waiting` or `kept`."""
    declined: bool
    """Whether a person said no to this digest."""
    problem: str | None = None
    """Why no turn can run in the project, and why it can't be approved."""
    files: list[ProjectFile]
    text: str
    """The files and their settings, for people."""
    diff: str
    """What an approval would change, as a diff. If that is nothing, all settings in full."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ProjectSetting(_wire.Shape):
    """One rule, server, type of agent, group of hooks or single value, in the terms of the config."""
    key: str
    """Such as `permissions.deny` or `mcp.docs`."""
    value: _typing.Any
    state: SettingState | str


@_dataclasses.dataclass(kw_only=True, repr=False)
class Prompted(_wire.Shape):
    turn_id: str
    queued: bool
    """Whether the turn has to wait for others."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ProviderInfo(_wire.Shape):
    name: str
    kind: str
    model: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class Question(_wire.Shape):
    question: str
    options: list[QuestionOption] = _dataclasses.field(default_factory=list)
    multiple: bool | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class QuestionOption(_wire.Shape):
    label: str
    description: str | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class QueuedPrompt(_wire.Shape):
    turn_id: str
    text: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class ReasoningDeltaEvent(_wire.Shape):
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["reasoning.delta"] = "reasoning.delta"
    text: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class Rewound(_wire.Shape):
    turn_id: str
    """The first turn that was undone. It is empty for a run that came before every turn."""
    restored: list[str]
    """The files that have their old content again, or are gone again."""
    conflicts: list[str]
    """The files that were left as they are, because someone else has changed them."""
    removed: list[str] = _dataclasses.field(default_factory=list)
    """Those of `restored` that are gone."""
    uncertain: list[str] = _dataclasses.field(default_factory=list)
    """The files that were left as they are, because the change may be someone else's."""
    remarks: list[str] = _dataclasses.field(default_factory=list)
    """Sentences about whatever else stays, such as a commit."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class RuleInfo(_wire.Shape):
    effect: Effect | str
    rule: str
    folder: str | None = None
    """The folder that it is stored for. A rule from the config has none."""
    file: str | None = None
    """The file that has it, if that is a project's or another agent's."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Rules(_wire.Shape):
    rules: list[RuleInfo]


@_dataclasses.dataclass(kw_only=True, repr=False)
class SandboxSettings(_wire.Shape):
    mode: SandboxMode | str | None = None
    writable: list[str] | None = None
    """Further folders in which sandboxed commands may write."""
    network: bool | None = None
    domains: list[str] | None = None
    """Further hosts that contained commands may reach: `host`, `*.host` or `host:port`."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class SavedOutput(_wire.Shape):
    text: str | None = None
    """Absent if nothing was kept beside the event."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ScriptFile(_wire.Shape):
    name: str
    """For a plugin, the path in its folder."""
    text: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class ScriptInfo(_wire.Shape):
    kind: ScriptKind | str
    name: str
    description: str
    place: ScriptPlace | str
    path: str | None = None
    """Its file, or a plugin's folder. A shipped script has none."""
    digest: str
    """Stands for its exact bytes."""
    approved: bool
    """Whether it may run. Only a project's scripts need approval."""
    problem: str | None = None
    """Why it can't run, with the file and line."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ScriptList(_wire.Shape):
    scripts: list[ScriptInfo]


@_dataclasses.dataclass(kw_only=True, repr=False)
class ScriptSource(_wire.Shape):
    kind: ScriptKind | str
    name: str
    description: str
    place: ScriptPlace | str
    path: str | None = None
    """Its file, or a plugin's folder. A shipped script has none."""
    digest: str
    """Stands for its exact bytes."""
    approved: bool
    """Whether it may run. Only a project's scripts need approval."""
    problem: str | None = None
    """Why it can't run, with the file and line."""
    files: list[ScriptFile]


@_dataclasses.dataclass(kw_only=True, repr=False)
class Session(_wire.Shape):
    """One conversation, bound to a folder."""
    id: str
    name: str | None = None
    title: str
    """The start of the first prompt, unless a client has set it."""
    labels: dict[str, str] = _dataclasses.field(default_factory=dict)
    cwd: str
    worktree: Worktree | None = None
    branch: str | None = None
    """The git branch that `cwd` is on. Only `session/get` gives it."""
    status: Status | str
    parked: Parked | None = None
    """Set while the running turn waits for its provider."""
    activity: str | None = None
    """The start of the summary of the running turn's newest call or check."""
    last_outcome: Outcome | str | None = None
    """How the last turn that ran has ended."""
    needs: str | None = None
    """Why an interrupted turn did not go on by itself, and what to do. The next turn clears it."""
    kind: SessionKind | str | None = None
    """Absent means `interactive`."""
    created: bool | None = None
    """Only in the reply to `session/create`. It is false if the name gave an existing session."""
    parent_id: str | None = None
    """Set for a sub-agent."""
    agent_type: str | None = None
    """The type of a sub-agent."""
    trusted: bool
    """Whether the folder counts as trusted, by a stored decision or by the `trust` setting."""
    provider: str | None = None
    """The name of a provider instance, or an unambiguous start of one. `INSTANCE/MODEL` is another
    model of that instance, and `URL#MODEL` a model at an address that the config needn't have."""
    effort: Effort | str | None = None
    """How much the model reasons. It gets the nearest effort that it takes."""
    edits: EditMode | str | None = None
    work: Work | str | None = None
    delegation: Delegation | str | None = None
    tools: list[str] | None = None
    """A tool selection."""
    max_turns: int | None = None
    """The most steps in one turn; 0 is no cap."""
    trust: bool | None = None
    """Treats the folder as trusted, or as untrusted, without storing that."""
    allow: list[str] | None = None
    deny: list[str] | None = None
    sandbox: SandboxSettings | None = None
    on_ask: OnAsk | str | None = None
    instructions: str | None = None
    """Text for the model, after the instruction files. In a prompt's `overrides` it goes along
    with the message, and adds to the session's."""
    head: int
    """The `seq` of the newest event."""
    turn_id: str | None = None
    """The running turn."""
    overrides: Settings | None = None
    """The settings that hold for the running turn only."""
    context: ContextUse
    usage: Usage
    """Sub-agents included."""
    usage_by_provider: dict[str, Usage]
    """The same for each provider instance."""
    asks: list[Ask]
    """The asks that are open."""
    queue: list[QueuedPrompt]
    todos: list[Todo]
    skills: list[str]
    """The skills in force."""
    until: str | None = None
    """The check of every turn whose prompt names none."""
    last_check: LastCheck | None = None
    """The last run of a check, by a turn or by a merge."""
    changes: ChangeCount | None = None
    """The size of the net change, as of the last turn's end, undo or redo."""
    merge: Merged | None = None
    """The last merge, unless the session has changed files since."""
    workflows: list[WorkflowRun] = _dataclasses.field(default_factory=list)
    """The runs of workflows that are under way."""
    automations: list[str] = _dataclasses.field(default_factory=list)
    """The names of the armed automations."""
    automations_paused: bool | None = None
    """True from a cancel until the next prompt."""
    clients: int
    """How many subscriptions follow this session."""
    attached: list[AttachedClient] = _dataclasses.field(default_factory=list)
    """The connections that have those subscriptions."""
    match: Match | None = None
    """Only in a `session/list` with a `query`."""
    created_at: str
    updated_at: str
    expires_at: str | None = None
    """When this session will be deleted, unless it is used again."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class SessionPage(_wire.Shape):
    sessions: list[Session]
    next_cursor: str | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class SessionRedone(_wire.Shape):
    """The last rewind was taken back."""
    conversation: bool
    """Whether the model knows the undone turns again."""
    restored: list[str]
    """The files that are again as they were before the rewind."""
    removed: list[str]
    """Those of `restored` that are gone."""
    conflicts: list[str]
    """The files that were left as they are, because someone has changed them since."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class SessionRedoneEvent(_wire.Shape):
    """The last rewind was taken back."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["session.redone"] = "session.redone"
    conversation: bool
    """Whether the model knows the undone turns again."""
    restored: list[str]
    """The files that are again as they were before the rewind."""
    removed: list[str]
    """Those of `restored` that are gone."""
    conflicts: list[str]
    """The files that were left as they are, because someone has changed them since."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class SessionRewoundEvent(_wire.Shape):
    """A turn and all later ones were undone. Their events stay in the log."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["session.rewound"] = "session.rewound"
    to_turn_id: str
    files: bool
    """Whether their changes were undone."""
    conversation: bool
    """Whether the model has forgotten them."""
    restored: list[str]
    conflicts: list[str]
    paths: list[str] | None = None
    """Only these paths were undone, and the turns stay."""
    partial: bool | None = None
    """Only a part of the change of the one file in `paths` was undone."""
    run_id: str | None = None
    """Only the changes of this run were undone, and the turns stay."""
    removed: list[str] = _dataclasses.field(default_factory=list)
    """Those of `restored` that are gone."""
    uncertain: list[str] = _dataclasses.field(default_factory=list)
    """The files that stay, because the change may be someone else's."""
    remarks: list[str] = _dataclasses.field(default_factory=list)
    """Sentences about whatever else stays, such as a commit."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class SessionUpdatedEvent(_wire.Shape):
    """The fields of the session that changed."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["session.updated"] = "session.updated"
    name: str | None = None
    """Empty when the session has lost its name."""
    title: str | None = None
    labels: dict[str, str] | None = None
    """All the labels that the session has now."""
    reset: list[str] | None = None
    """These settings lose their values, before this event's own are applied."""
    cwd: str | None = None
    """The folder that the session has moved to. It loses a worktree that doesn't hold this folder."""
    kind: SessionKind | str | None = None
    trusted: bool | None = None
    status: Status | str | None = None
    """Only `closed` and `idle`: the others follow from the events of a turn."""
    provider: str | None = None
    """The name of a provider instance, or an unambiguous start of one. `INSTANCE/MODEL` is another
    model of that instance, and `URL#MODEL` a model at an address that the config needn't have."""
    effort: Effort | str | None = None
    """How much the model reasons. It gets the nearest effort that it takes."""
    edits: EditMode | str | None = None
    work: Work | str | None = None
    delegation: Delegation | str | None = None
    tools: list[str] | None = None
    """A tool selection."""
    max_turns: int | None = None
    """The most steps in one turn; 0 is no cap."""
    trust: bool | None = None
    """Treats the folder as trusted, or as untrusted, without storing that."""
    allow: list[str] | None = None
    deny: list[str] | None = None
    sandbox: SandboxSettings | None = None
    on_ask: OnAsk | str | None = None
    instructions: str | None = None
    """Text for the model, after the instruction files. In a prompt's `overrides` it goes along
    with the message, and adds to the session's."""
    context: ContextUse | None = None
    automations: list[str] | None = None
    automations_paused: bool | None = None
    todos: list[Todo] | None = None
    skills: list[str] | None = None
    until: str | None = None
    """Empty when the session has lost its check."""
    changes: ChangeCount | None = None
    """With this, the session loses its `merge`."""
    merge: Merged | None = None
    needs: str | None = None
    """It holds until the next `turn.started`."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Settings(_wire.Shape):
    """How a session works. A field that is left out keeps its value."""
    provider: str | None = None
    """The name of a provider instance, or an unambiguous start of one. `INSTANCE/MODEL` is another
    model of that instance, and `URL#MODEL` a model at an address that the config needn't have."""
    effort: Effort | str | None = None
    """How much the model reasons. It gets the nearest effort that it takes."""
    edits: EditMode | str | None = None
    work: Work | str | None = None
    delegation: Delegation | str | None = None
    tools: list[str] | None = None
    """A tool selection."""
    max_turns: int | None = None
    """The most steps in one turn; 0 is no cap."""
    trust: bool | None = None
    """Treats the folder as trusted, or as untrusted, without storing that."""
    allow: list[str] | None = None
    deny: list[str] | None = None
    sandbox: SandboxSettings | None = None
    on_ask: OnAsk | str | None = None
    instructions: str | None = None
    """Text for the model, after the instruction files. In a prompt's `overrides` it goes along
    with the message, and adds to the session's."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class SkillDirectory(_wire.Shape):
    path: str
    state: DirectoryState | str


@_dataclasses.dataclass(kw_only=True, repr=False)
class SkillInfo(_wire.Shape):
    name: str
    description: str
    scope: SkillScope | str
    path: str | None = None
    """Null for a built-in skill."""
    in_force: bool
    """Whether its text is in the session's context."""
    unlisted: bool
    """The model isn't told of it, and loads it only when a prompt names it."""
    notes: list[str]
    """What its author should know, such as a `name` that is ignored."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class SkillReport(_wire.Shape):
    skills: list[SkillInfo]
    """In the order of their names."""
    skipped: list[SkippedFile]
    """Files and folders that can't be used."""
    superseded: list[SkippedFile]
    """Valid skills that lost to another. A built-in one has its name as its path."""
    dirs: list[SkillDirectory]
    """The strongest first."""
    text: str
    """The same for people."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class SkillText(_wire.Shape):
    name: str
    path: str | None = None
    """A built-in skill has none."""
    text: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class SkippedFile(_wire.Shape):
    path: str
    reason: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class Spend(_wire.Shape):
    requests: int
    input_tokens: int
    """Cached ones included."""
    cached_tokens: int
    output_tokens: int
    cost: float | None = None
    currency: str | None = None
    """The currency of `cost`. Absent means `USD`, and `XXX` marks a sum of several."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class StartedLogin(_wire.Shape):
    login_id: str
    url: str
    """For the user to open in a browser."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Stats(_wire.Shape):
    since: str | None = None
    """The first day that counts, as `2026-12-25`. Absent when all do."""
    total: Spend
    sub_agents: Spend
    """The part of the total that sub-agents spent."""
    days: list[NamedSpend]
    """Oldest first, without the days on which nothing was spent."""
    projects: list[NamedSpend]
    """By repository, else by folder. Most tokens first, as with `models` and `agentTypes`."""
    models: list[NamedSpend]
    agent_types: list[NamedSpend]
    """Top-level agents count as `(main)`."""
    tools: list[ToolUse]
    """Most characters first."""
    turns: list[TurnCount]
    warning: str | None = None
    """Set when some usage could not be recorded since the daemon started."""
    text: str
    """The same for people, with bars."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class StepResumedEvent(_wire.Shape):
    """The request that was waiting has got its slot, or the provider of a parked one answers."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["step.resumed"] = "step.resumed"


@_dataclasses.dataclass(kw_only=True, repr=False)
class StepRetryingEvent(_wire.Shape):
    """The request failed and is sent again. Clients drop the deltas since the last `assistant.message`."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["step.retrying"] = "step.retrying"
    reason: str
    delay_ms: int
    parked: Parked | None = None
    """Set for a long wait. The session is `parked` until the next `step.*` event or reply."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class StepWaitingEvent(_wire.Shape):
    """The next model request waits for a provider slot."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["step.waiting"] = "step.waiting"
    position: int
    """The place in the endpoint's queue; 1 is next."""
    holders: list[str]
    """The sessions that hold the slots."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class StoredAttachment(_wire.Shape):
    """An attachment as it was stored. A file has become a text or an image."""
    type: AttachmentKind | str
    path: str | None = None
    text: str | None = None
    start_line: int | None = None
    end_line: int | None = None
    unsaved: bool | None = None
    media_type: str | None = None
    data: str | None = None
    """An image, in base64."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class TextAttachment(_wire.Shape):
    type: _typing.Literal["text"] = "text"
    text: str
    path: str | None = None
    """The file that the text is from."""
    start_line: int | None = None
    end_line: int | None = None
    unsaved: bool | None = None
    """The text is from an editor's unsaved buffer, so edits to `path` are refused in this turn."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Todo(_wire.Shape):
    text: str
    status: TodoStatus | str


@_dataclasses.dataclass(kw_only=True, repr=False)
class ToolCall(_wire.Shape):
    call_id: str
    """Unique in the session."""
    name: str
    arguments: dict[str, _typing.Any]


@_dataclasses.dataclass(kw_only=True, repr=False)
class ToolFinishedEvent(_wire.Shape):
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["tool.finished"] = "tool.finished"
    call_id: str
    output: str
    """What the model is told. It replaces the live output."""
    is_error: bool
    diff: str | None = None
    """A unified diff. One over 512 KiB is abridged, and its last line says so."""
    paths: list[str] | None = None
    """The real paths of the files that the call changed."""
    exit_code: int | None = None
    """The exit code of the call's command, if that exited by itself."""
    refused_by: Refuser | str | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class ToolInfo(_wire.Shape):
    name: str
    description: str | None = None
    """What the model is told of a tool on offer."""
    withheld_by: Withholder | str | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class ToolOutputEvent(_wire.Shape):
    """Live output of a running command."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["tool.output"] = "tool.output"
    call_id: str
    text: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class ToolStartedEvent(_wire.Shape):
    """A call has passed the gate. A refused call has no such event."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["tool.started"] = "tool.started"
    call_id: str
    name: str
    summary: str
    approved_by: Approver | str
    child_id: str | None = None
    client_id: str | None = None
    """The connection that must run the call, and then send `tool/result`."""
    arguments: dict[str, _typing.Any] | None = None
    """The arguments for that connection."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ToolUse(_wire.Shape):
    name: str
    calls: int
    errors: int
    """The calls that failed or were refused."""
    characters: int
    """In the results that the model got."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Tools(_wire.Shape):
    tools: list[ToolInfo]


@_dataclasses.dataclass(kw_only=True, repr=False)
class TurnCount(_wire.Shape):
    """How many turns of one type of agent ended in one way."""
    agent_type: str
    outcome: Outcome | str
    count: int


@_dataclasses.dataclass(kw_only=True, repr=False)
class TurnEndedEvent(_wire.Shape):
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["turn.ended"] = "turn.ended"
    outcome: Outcome | str
    reason: Interruption | str | None = None
    """Why the turn was `interrupted`."""
    limit: Limit | str | None = None
    """Why the turn was `capped`."""
    check: CheckFinished | None = None
    """The last run of the turn's check."""
    text: str
    """The final answer."""
    output: _typing.Any = None
    """The answer as a value, when the prompt had an `outputSchema`."""
    error: TurnError | None = None
    usage: Usage
    denials: list[str]
    """The calls that were refused because nobody could be asked."""
    changed_files: list[str]
    """The files and links that differ from what they were when the turn started."""
    removed_files: list[str] = _dataclasses.field(default_factory=list)
    """Those of `changedFiles` that are gone."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class TurnError(_wire.Shape):
    kind: ErrorKind | str
    message: str
    """The cause and the fix."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class TurnQueuedEvent(_wire.Shape):
    """A prompt waits for the turns before it."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["turn.queued"] = "turn.queued"
    text: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class TurnStartedEvent(_wire.Shape):
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["turn.started"] = "turn.started"
    continues: str | None = None
    """The interrupted or failed turn that this one takes up."""
    overrides: Settings | None = None
    """The settings that hold for this turn only."""
    has_output_schema: bool | None = None
    """Whether the answer has to satisfy a schema, so that only `output` counts as one."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class TurnSteeredEvent(_wire.Shape):
    """A text is stored for the running turn. It becomes a `user.message` after the current step."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["turn.steered"] = "turn.steered"
    text: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class UiConfig(_wire.Shape):
    """The keys that concern clients."""
    theme: str
    tool_output_lines: int
    """The rows of a tool's output that are shown."""
    keys: KeyBindings | str | None = None
    """The keys of the composer. Absent means `emacs`."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class UnsavedAttachment(_wire.Shape):
    """Files with unsaved changes in an editor. Edits to them are refused in this turn, and the model
    gets none of their text."""
    type: _typing.Literal["unsaved"] = "unsaved"
    paths: list[str]


@_dataclasses.dataclass(kw_only=True, repr=False)
class Until(_wire.Shape):
    """Names the check of one turn."""
    command: str
    """A shell command. It passes if its exit code is 0."""
    tries: int | None = None
    """How often it may run, 5 by default. The model goes on after each failure but the last."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Usage(_wire.Shape):
    input_tokens: int
    """Cached ones included."""
    cached_tokens: int
    output_tokens: int
    cost: float | None = None
    currency: str | None = None
    """The currency of `cost`. Absent means `USD`, and `XXX` marks a sum of several."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class UsageAddedEvent(_wire.Shape):
    """What one model request cost. A session's `usage` is the sum of these."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["usage.added"] = "usage.added"
    provider: str
    """The provider instance."""
    usage: Usage
    estimated: bool | None = None
    """True when the provider reported nothing, and the figures are estimates."""
    child_id: str | None = None
    """The sub-agent that made the request. Its own log has the same event without this."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class UserMessageEvent(_wire.Shape):
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["user.message"] = "user.message"
    text: str
    origin: str
    """Who wrote it: `user`, `command` for the prompt of a slash command, `automation`, `workflow`, or `agent` for a sub-agent's task."""
    attachments: list[str] = _dataclasses.field(default_factory=list)
    """A label for each attachment: its path, or else its type."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class WithheldFile(_wire.Shape):
    path: str
    """The path as it was given."""
    reason: str
    """A phrase for people, such as \"it may hold secrets\"."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class WorkflowAgent(_wire.Shape):
    """An agent of a workflow has started, or with an `outcome` has ended."""
    run_id: str
    number: int
    """Counts a run's agents from 1. An agent that is started again keeps its number."""
    label: str
    child_id: str
    """The sub-agent's session. Its `turn.ended` is the journal's record of the result."""
    digest: str
    """Stands for what the script asked of it."""
    outcome: Outcome | str | None = None
    tokens: int
    denials: list[str]
    """Its calls that were refused because nobody could be asked."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class WorkflowAgentEvent(_wire.Shape):
    """An agent of a workflow has started, or with an `outcome` has ended."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["workflow.agent"] = "workflow.agent"
    run_id: str
    number: int
    """Counts a run's agents from 1. An agent that is started again keeps its number."""
    label: str
    child_id: str
    """The sub-agent's session. Its `turn.ended` is the journal's record of the result."""
    digest: str
    """Stands for what the script asked of it."""
    outcome: Outcome | str | None = None
    tokens: int
    denials: list[str]
    """Its calls that were refused because nobody could be asked."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class WorkflowProgressEvent(_wire.Shape):
    """A workflow has called `phase` or `log`."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["workflow.progress"] = "workflow.progress"
    run_id: str
    phase: str | None = None
    text: str | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class WorkflowReport(_wire.Shape):
    run: WorkflowRun
    args: _typing.Any
    agents: list[WorkflowAgent]
    log: list[str]
    """The last 20 texts that it logged."""
    folder: str
    """Where its scratch files go."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class WorkflowRun(_wire.Shape):
    """One run of a workflow."""
    id: str
    name: str
    """The workflow's name."""
    status: WorkflowStatus | str
    phase: str | None = None
    agents_started: int
    agents_ended: int
    tokens: int
    """Input plus output, of the agents that have ended."""
    denial_count: int
    """How many calls were refused because nobody could be asked."""
    result: _typing.Any = None
    error: str | None = None
    """Why it failed or was interrupted."""
    turn_id: str | None = None
    """The turn that was given the result or the failure."""
    started_at: str
    ended_at: str | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class WorkflowRuns(_wire.Shape):
    runs: list[WorkflowRun]


@_dataclasses.dataclass(kw_only=True, repr=False)
class WorkflowTrial(_wire.Shape):
    """What a workflow did with canned agents."""
    agents: int
    """How many agents it started."""
    phases: list[str]
    result: _typing.Any


@_dataclasses.dataclass(kw_only=True, repr=False)
class WorkflowUpdatedEvent(_wire.Shape):
    """A run has started, was taken up, or has ended."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["workflow.updated"] = "workflow.updated"
    run: WorkflowRun


@_dataclasses.dataclass(kw_only=True, repr=False)
class Worktree(_wire.Shape):
    """The git worktree that was made for a session. It holds the session's `cwd`."""
    path: str
    branch: str
    repository: str
    source: str
    """The `cwd` that the session was asked for."""
    target: str | None = None
    """The branch that it started from, which a merge goes into by default."""


Attachment: _typing.TypeAlias = (
    FileAttachment
    | TextAttachment
    | ImageAttachment
    | UnsavedAttachment
)


@_dataclasses.dataclass(kw_only=True, repr=False)
class UnknownDaemonEvent(_wire.Shape):
    """A type that a newer daemon has."""
    type: _typing.Literal["unknown"] = "unknown"
    fields: dict[str, _typing.Any]
    """All of it, as it was sent."""


DaemonEvent: _typing.TypeAlias = (
    ChangedDaemonEvent
    | DeletedDaemonEvent
    | ConfigDaemonEvent
    | UnknownDaemonEvent
)


@_dataclasses.dataclass(kw_only=True, repr=False)
class UnknownEvent(_wire.Shape):
    """A type that a newer daemon has."""
    seq: int
    """Starts at 1, and rises by exactly one."""
    time: str
    turn_id: str | None = None
    """The turn that the event belongs to."""
    by: str | None = None
    """The name that the client gave in `initialize`, else `client`."""
    by_client_id: str | None = None
    type: _typing.Literal["unknown"] = "unknown"
    fields: dict[str, _typing.Any]
    """All of it, as it was sent."""


Event: _typing.TypeAlias = (
    TurnQueuedEvent
    | TurnStartedEvent
    | TurnSteeredEvent
    | UserMessageEvent
    | AssistantDeltaEvent
    | ReasoningDeltaEvent
    | CallProgressEvent
    | AssistantMessageEvent
    | StepWaitingEvent
    | StepResumedEvent
    | StepRetryingEvent
    | UsageAddedEvent
    | ToolStartedEvent
    | ToolOutputEvent
    | ToolFinishedEvent
    | PluginCalledEvent
    | CheckStartedEvent
    | CheckFinishedEvent
    | AskOpenedEvent
    | AskClosedEvent
    | SessionUpdatedEvent
    | SessionRewoundEvent
    | SessionRedoneEvent
    | ContextResetEvent
    | WorkflowUpdatedEvent
    | WorkflowProgressEvent
    | WorkflowAgentEvent
    | NoticeEvent
    | TurnEndedEvent
    | UnknownEvent
)


@_dataclasses.dataclass(kw_only=True, repr=False)
class AddRule(_wire.Request[Rules]):
    """Stores a rule for a folder and its subfolders. The result is the folder's rules."""
    METHOD = "rule/add"
    path: str
    effect: Effect | str
    rule: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class Answer(_wire.Request[Done]):
    """Answers an ask: a permission or a plan with `decision`, a question with `answers`."""
    METHOD = "session/answer"
    session_id: str
    ask_id: str
    decision: Decision | str | None = None
    reason: str | None = None
    """Told to the model along with a `deny`, or with `content`."""
    answers: list[list[str]] | None = None
    """One list for each question. An empty list skips it."""
    rule: str | None = None
    """With `always`: what to store in place of the ask's `rule`. Commas separate several rules."""
    edits: EditMode | str | None = None
    """With `allow` for a plan: the edit mode in which to carry it out."""
    content: str | None = None
    """With `allow` for an edit: what to write in place of the `after` of `ask/get`."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ApplySetup(_wire.Request[ConfigReport]):
    """Tries a model of an offer and, if it calls a tool, writes it to the config file as the default."""
    METHOD = "setup/apply"
    offer: str
    """The name of the offer."""
    model: str
    env: dict[str, str] | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class ApproveProject(_wire.Request[ProjectReport]):
    """Puts the project's settings in force as they are now."""
    METHOD = "project/approve"
    cwd: str
    digest: str
    """The digest that the person saw, or at least its first 12 characters. Another is refused."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ApproveScript(_wire.Request[ScriptInfo]):
    """Lets a project's script run until it is edited."""
    METHOD = "script/approve"
    kind: ScriptKind | str
    cwd: str
    name: str
    digest: str
    """The digest that the person saw, or at least its first 12 characters. Another is refused."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ArmAutomation(_wire.Request[ArmedAutomation]):
    """Arms an automation in a session, with an empty state. One that is armed already starts afresh."""
    METHOD = "automation/arm"
    session_id: str
    name: str
    args: dict[str, _typing.Any] | None = None
    overrides: Settings | None = None
    """Settings for the turns and workflows that it starts."""
    env: dict[str, str] | None = None
    """Replaces the session's environment, which is the first place where secrets are looked up."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class CallMcpTool(_wire.Request[McpResult]):
    """Calls a tool of an MCP server by hand. No permission rule applies."""
    METHOD = "mcp/call"
    session_id: str | None = None
    cwd: str | None = None
    """Stands for a new session in this folder."""
    env: dict[str, str] | None = None
    """By default the session's environment, else the daemon's."""
    name: str
    """The server's."""
    tool: str
    """Either of the tool's names."""
    arguments: dict[str, _typing.Any] | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class Cancel(_wire.Request[Cancelled]):
    """Cancels turns, and returns once they have ended."""
    METHOD = "session/cancel"
    session_id: str
    turn_id: str | None = None
    """By default the running turn and all queued ones."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class CancelCommands(_wire.Request[Done]):
    """Stops the plugins' commands that are running in a session. Each gives its own reply."""
    METHOD = "command/cancel"
    session_id: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class CheckFiles(_wire.Request[CheckedFiles]):
    """Says which files a client must not send to the model unasked. They need not exist."""
    METHOD = "file/check"
    session_id: str | None = None
    """The rules of this session count, and those of its folder."""
    cwd: str | None = None
    """Without a session, the rules of this folder count."""
    paths: list[str]
    """A relative path starts at the folder."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ClearStats(_wire.Request[Done]):
    """Deletes the history of usage. Sessions keep their own figures."""
    METHOD = "stats/clear"


@_dataclasses.dataclass(kw_only=True, repr=False)
class CloseSession(_wire.Request[Done]):
    """Cancels a session's turns and ends its jobs. A prompt opens it again."""
    METHOD = "session/close"
    session_id: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class ConfigureSession(_wire.Request[Session]):
    """Changes a session's name, title, labels, folder, environment, MCP servers or settings."""
    METHOD = "session/configure"
    session_id: str
    name: str | None = None
    """An empty one removes the name."""
    title: str | None = None
    labels: dict[str, str | None] | None = None
    """Sets these labels, removes those that are null, and leaves the others."""
    reset: list[str] | None = None
    """Gives these settings, such as `allow` or `sandbox.mode`, what a new session would have."""
    cwd: str | None = None
    """Moves the session to this folder, an absolute path."""
    env: dict[str, str] | None = None
    mcp: dict[str, McpServer] | None = None
    """Replaces the session's own MCP servers, from its next turn."""
    provider: str | None = None
    """The name of a provider instance, or an unambiguous start of one. `INSTANCE/MODEL` is another
    model of that instance, and `URL#MODEL` a model at an address that the config needn't have."""
    effort: Effort | str | None = None
    """How much the model reasons. It gets the nearest effort that it takes."""
    edits: EditMode | str | None = None
    work: Work | str | None = None
    delegation: Delegation | str | None = None
    tools: list[str] | None = None
    """A tool selection."""
    max_turns: int | None = None
    """The most steps in one turn; 0 is no cap."""
    trust: bool | None = None
    """Treats the folder as trusted, or as untrusted, without storing that."""
    allow: list[str] | None = None
    deny: list[str] | None = None
    sandbox: SandboxSettings | None = None
    on_ask: OnAsk | str | None = None
    instructions: str | None = None
    """Text for the model, after the instruction files. In a prompt's `overrides` it goes along
    with the message, and adds to the session's."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Continue(_wire.Request[Continued]):
    """Takes up an interrupted turn, with its overrides, schema and remaining budget."""
    METHOD = "session/continue"
    session_id: str
    turn_id: str | None = None
    """By default all turns that the last interruption ended, in their order."""
    env: dict[str, str] | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class CreateSession(_wire.Request[Session]):
    """Makes a session. An existing `name` gives that session unchanged, if its folder is the same and
    none of its settings is looser than what is asked for."""
    METHOD = "session/create"
    cwd: str
    """An absolute path."""
    name: str | None = None
    title: str | None = None
    """By default the start of the first prompt."""
    labels: dict[str, str] | None = None
    env: dict[str, str] | None = None
    """The environment of shell commands, and the first place where `${VAR}` is looked up."""
    worktree: bool | None = None
    """Runs the session in a new git worktree of the repository that holds `cwd`."""
    base: str | None = None
    """The branch, tag or commit at which the worktree starts, in place of `HEAD`."""
    kind: SessionKind | str | None = None
    """`interactive` by default."""
    mcp: dict[str, McpServer] | None = None
    """MCP servers for this session alone. Like `env`, they are kept in memory only."""
    provider: str | None = None
    """The name of a provider instance, or an unambiguous start of one. `INSTANCE/MODEL` is another
    model of that instance, and `URL#MODEL` a model at an address that the config needn't have."""
    effort: Effort | str | None = None
    """How much the model reasons. It gets the nearest effort that it takes."""
    edits: EditMode | str | None = None
    work: Work | str | None = None
    delegation: Delegation | str | None = None
    tools: list[str] | None = None
    """A tool selection."""
    max_turns: int | None = None
    """The most steps in one turn; 0 is no cap."""
    trust: bool | None = None
    """Treats the folder as trusted, or as untrusted, without storing that."""
    allow: list[str] | None = None
    deny: list[str] | None = None
    sandbox: SandboxSettings | None = None
    on_ask: OnAsk | str | None = None
    instructions: str | None = None
    """Text for the model, after the instruction files. In a prompt's `overrides` it goes along
    with the message, and adds to the session's."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class DeclineProject(_wire.Request[Done]):
    """Stores that a person said no to these settings, so that no terminal asks again until they change."""
    METHOD = "project/decline"
    cwd: str
    digest: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class DeleteSession(_wire.Request[Deleted]):
    """Closes a session and removes all that was stored for it."""
    METHOD = "session/delete"
    session_id: str
    force: bool | None = None
    """Removes its worktree even if that has files that git ignores."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class DisarmAutomation(_wire.Request[Disarmed]):
    """Disarms automations, and stops a firing that is under way. Their turns and workflows go on."""
    METHOD = "automation/disarm"
    session_id: str
    name: str | None = None
    """All of the session's by default."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Discover(_wire.Request[_typing.Any]):
    """Returns the OpenRPC document of this protocol."""
    METHOD = "rpc.discover"


@_dataclasses.dataclass(kw_only=True, repr=False)
class EndMcpLogin(_wire.Request[Done]):
    """Deletes the stored tokens of an MCP server."""
    METHOD = "mcp/logout"
    session_id: str | None = None
    cwd: str | None = None
    """Stands for a new session in this folder."""
    env: dict[str, str] | None = None
    """By default the session's environment, else the daemon's."""
    name: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class FindFiles(_wire.Request[Files]):
    """Finds files by a part of their path, for completion. What git ignores is left out."""
    METHOD = "folder/files"
    path: str
    """The folder, as an absolute path."""
    query: str
    """Letters that the path has in this order, in any case."""
    limit: int | None = None
    """20 by default, and at most 1,000."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class FindProviders(_wire.Request[Offers]):
    """Looks for API keys in the environment, and for model servers on this machine."""
    METHOD = "setup/find"
    env: dict[str, str] | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class Fork(_wire.Request[Session]):
    """Makes a session with a copy of another's conversation and settings, in the same folder."""
    METHOD = "session/fork"
    session_id: str
    turn_id: str | None = None
    """The last turn to keep. By default all that have ended are kept."""
    name: str | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class Forward(_wire.Request[Forwarded]):
    """Makes a port of a session's private loopback reachable from the loopback of the daemon's machine,
    until the session is closed. A second call gives the same address."""
    METHOD = "session/forward"
    session_id: str
    port: int
    """The port on which the session's server listens, or will."""
    local_port: int | None = None
    """The port to open on the machine. By default a free one is chosen."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class GetAgentType(_wire.Request[AgentTypeReport]):
    """Describes one type of sub-agent."""
    METHOD = "agent/get"
    name: str
    cwd: str | None = None
    """Also looks among the types of this folder's project."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class GetAsk(_wire.Request[AskDetail]):
    """Reads an open ask, with the whole texts if it is for an edit of one text file."""
    METHOD = "ask/get"
    session_id: str
    ask_id: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class GetAttachment(_wire.Request[StoredAttachment]):
    """Reads an attachment of a `user.message`."""
    METHOD = "session/attachment"
    session_id: str
    seq: int
    """The `seq` of the `user.message`."""
    index: int
    """The place in its `attachments`, from 0."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class GetChanges(_wire.Request[Changes]):
    """Gives the net change of a session, without what has been undone."""
    METHOD = "session/changes"
    session_id: str
    turn_id: str | None = None
    """Only what this turn changed."""
    run_id: str | None = None
    """Only what this run of a workflow changed."""
    path: str | None = None
    """Only this file, or all under this folder. A relative path starts at the session's folder."""
    offset: int | None = None
    """The `nextOffset` of the page before."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class GetConfig(_wire.Request[ConfigReport]):
    """Reads the config file again if it changed, and reports on it."""
    METHOD = "config/get"


@_dataclasses.dataclass(kw_only=True, repr=False)
class GetDocs(_wire.Request[DocsText]):
    """Gives a part of the manual as Markdown."""
    METHOD = "docs/get"
    address: str | None = None
    """`PAGE`, `PAGE#HEADING` or `?WORDS`. Without it, the contents."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class GetFolder(_wire.Request[Folder]):
    """Says whether a folder is trusted."""
    METHOD = "folder/get"
    path: str
    """An absolute path."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class GetProject(_wire.Request[ProjectReport]):
    """Lists the settings files of a folder's project, and what of each is in force."""
    METHOD = "project/get"
    cwd: str
    """An absolute path."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class GetScript(_wire.Request[ScriptSource]):
    """Gives a script's text, so that a person can read what they approve."""
    METHOD = "script/get"
    kind: ScriptKind | str
    cwd: str
    name: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class GetSession(_wire.Request[Session]):
    """Describes a session."""
    METHOD = "session/get"
    session_id: str
    """A name, an id, or at least the first six characters of an id, here and in every other method."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class GetSkill(_wire.Request[SkillText]):
    """Gives the text that the `skill` tool has for a name, in a session or in a folder. It is never
    cut, and it puts nothing in force."""
    METHOD = "skill/get"
    name: str
    session_id: str | None = None
    cwd: str | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class GetStats(_wire.Request[Stats]):
    """Sums up the usage of all sessions, deleted ones included."""
    METHOD = "stats/get"
    days: int | None = None
    """Calendar days in the daemon's time zone, today included. 7 by default; 0 is all."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class GetStatus(_wire.Request[DaemonStatus]):
    """Describes the daemon."""
    METHOD = "daemon/status"


@_dataclasses.dataclass(kw_only=True, repr=False)
class GetWorkflowRun(_wire.Request[WorkflowReport]):
    """Describes a run, with its agents."""
    METHOD = "workflow/get"
    session_id: str
    run_id: str | None = None
    """The newest run by default, here and in the other methods on a run."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ImportConfig(_wire.Request[ConfigImport]):
    """Adds the person's own settings of Claude Code, Codex and opencode to the config."""
    METHOD = "config/import"
    dry_run: bool | None = None
    """Only reports what would be added."""
    env: dict[str, str] | None = None
    """Its `HOME`, `CLAUDE_CONFIG_DIR`, `CODEX_HOME` and `XDG_CONFIG_HOME` say where the files are."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Initialize(_wire.Request[Initialized]):
    """Agrees on a protocol version. A client that skips it speaks version 1."""
    METHOD = "initialize"
    protocol_version: int
    client: ClientInfo | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class ListAgentTypes(_wire.Request[AgentTypes]):
    """Lists the types of sub-agent: the shipped ones, and then the user's own."""
    METHOD = "agent/list"
    session_id: str | None = None
    """Asks whether this session can start them, and adds the types of its project."""
    cwd: str | None = None
    """Without a session, adds the types of this folder's project."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ListAsks(_wire.Request[OpenAsks]):
    """Lists the open asks of all sessions."""
    METHOD = "ask/list"


@_dataclasses.dataclass(kw_only=True, repr=False)
class ListAutomations(_wire.Request[ArmedAutomations]):
    """Lists the armed automations."""
    METHOD = "automation/list"
    session_id: str | None = None
    """All sessions by default."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ListCommands(_wire.Request[Commands]):
    """Lists the slash commands."""
    METHOD = "command/list"
    session_id: str | None = None
    """Adds the custom commands of this session's folder."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ListDocs(_wire.Request[DocsPages]):
    """Lists the pages of the manual."""
    METHOD = "docs/list"


@_dataclasses.dataclass(kw_only=True, repr=False)
class ListMcpServers(_wire.Request[McpReport]):
    """Starts the MCP servers that don't run yet, and reports on each."""
    METHOD = "mcp/list"
    session_id: str | None = None
    cwd: str | None = None
    """Stands for a new session in this folder."""
    env: dict[str, str] | None = None
    """By default the session's environment, else the daemon's."""
    name: str | None = None
    """Only this server."""
    wait_ms: int | None = None
    """How long to wait for those that are starting. By default, up to their timeouts."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ListModels(_wire.Request[Models]):
    """Lists each instance's own model and the others that its server offers. Without a config, the
    instances are the services whose keys are in the environment."""
    METHOD = "model/list"
    provider: str | None = None
    """Lists only this instance's models."""
    env: dict[str, str] | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class ListPlugins(_wire.Request[PluginList]):
    """Lists the plugins that a folder sees, with what each adds."""
    METHOD = "plugin/list"
    cwd: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class ListRules(_wire.Request[Rules]):
    """Lists the rules of the config and of the folder's project, and those stored for the folder and
    its parents."""
    METHOD = "rule/list"
    path: str | None = None
    """Without it, the stored rules of all folders."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ListScripts(_wire.Request[ScriptList]):
    """Lists the scripts of one kind that a folder sees, invalid ones too."""
    METHOD = "script/list"
    kind: ScriptKind | str
    cwd: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class ListSessions(_wire.Request[SessionPage]):
    """Lists sessions, last active first, without sub-agents."""
    METHOD = "session/list"
    cwd: str | None = None
    """Only the sessions of this folder."""
    worktrees: bool | None = None
    """With `cwd`, also those of the worktrees made from it, or from a subfolder in the same repository."""
    under: str | None = None
    """Only those of this folder, of its subfolders, and of the worktrees made from any of them."""
    labels: dict[str, str] | None = None
    """Only those that have all these labels."""
    query: str | None = None
    """Only those in which one message has all these words, in upper or lower case."""
    cursor: str | None = None
    """The `nextCursor` of the page before. A session that is used between two pages is never
    missed, but may come twice."""
    limit: int | None = None
    """100 by default, and at most 1,000."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ListSkills(_wire.Request[SkillReport]):
    """Reports on the skills of a session or of a folder. Give one of the two."""
    METHOD = "skill/list"
    session_id: str | None = None
    cwd: str | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class ListTools(_wire.Request[Tools]):
    """Lists the tools that a session's next turn would offer, and then those that are withheld."""
    METHOD = "tool/list"
    session_id: str
    tools: list[str] | None = None
    """A selection to try, as a prompt would give it in `overrides`."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ListWorkflowRuns(_wire.Request[WorkflowRuns]):
    """Lists a session's runs, oldest first, without their results."""
    METHOD = "workflow/list"
    session_id: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class LogOut(_wire.Request[LoggedOut]):
    """Deletes the stored tokens of a model service, and asks the service to revoke them."""
    METHOD = "account/logout"
    service: str
    env: dict[str, str] | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class Merge(_wire.Request[Merged]):
    """Commits the work in a session's worktree, and merges it into a branch. It has no time limit, and
    `session/cancel` stops it."""
    METHOD = "session/merge"
    session_id: str
    into: str | None = None
    """The `target` of the session's worktree by default."""
    squash: bool | None = None
    """Gives the branch one commit with all the work."""
    message: str | None = None
    """The message of the commits that the merge makes."""
    until: Until | None = None
    """This must pass on the merged result. By default it is the check that the session had last."""
    resolve: bool | None = None
    """Has the agent settle a conflict or mend a failing check, and then tries again."""
    remove: bool | None = None
    """Removes the worktree and its branch once the work is merged."""
    env: dict[str, str] | None = None
    """The environment of git, its hooks and the check."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Prompt(_wire.Request[Prompted]):
    """Starts, queues or steers a turn. It returns as soon as the prompt is stored."""
    METHOD = "session/prompt"
    session_id: str
    text: str
    delivery: Delivery | str | None = None
    attachments: list[Attachment] | None = None
    overrides: Settings | None = None
    """Settings for this turn only. Its `allow` and `deny` add to the session's."""
    env: dict[str, str] | None = None
    """Holds for this turn only. By default it is the session's, or else the client's own."""
    output_schema: _typing.Any = None
    """A JSON Schema that the final answer must satisfy."""
    budget: Budget | None = None
    until: Until | None = None
    """The turn is completed only if this check passes. By default it is the session's."""
    scripted: bool | None = None
    """A script sends this prompt, so the session keeps its `kind`."""
    detached: bool | None = None
    """No client stays for the turn, so the daemon itself continues it after a crash."""
    key: str | None = None
    """A repeated key returns the first reply and sends nothing."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Provide(_wire.Request[Done]):
    """Says what this connection provides to a session, until it calls again or closes."""
    METHOD = "session/provide"
    session_id: str
    tools: list[ClientTool] | None = None
    """The tools that this client runs. The model is offered a new one from the next turn."""
    unsaved: list[str] | None = None
    """Files with unsaved changes, absolute or relative to the session's folder. Edits to them
    are refused in every turn."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ReadAutomationHistory(_wire.Request[AutomationHistory]):
    """Reads a session's newest firings, oldest first. The last 100 of each automation are kept."""
    METHOD = "automation/history"
    session_id: str
    name: str | None = None
    limit: int | None = None
    """20 by default."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ReadEvents(_wire.Request[EventPage]):
    """Reads one page of the log, oldest first."""
    METHOD = "session/events"
    session_id: str
    after: int | None = None
    before: int | None = None
    """Without `after`, the page is the one that ends just before this `seq`."""
    limit: int | None = None
    """1,000 by default, and at most 10,000. A page also ends after about 4 MiB."""
    skip_deltas: bool | None = None
    """Leaves out deltas and live output that a later event replaced."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ReadOutput(_wire.Request[SavedOutput]):
    """Reads what was kept of a call's output, where its `tool.finished` has only an excerpt."""
    METHOD = "session/output"
    session_id: str
    call_id: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class Redo(_wire.Request[SessionRedone]):
    """Takes the last rewind back. After a newer turn, only its files come back."""
    METHOD = "session/redo"
    session_id: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class ReloadConfig(_wire.Request[ConfigReport]):
    """Reads the config file again, changed or not, and reports on it."""
    METHOD = "config/reload"


@_dataclasses.dataclass(kw_only=True, repr=False)
class ReloadMcpServers(_wire.Request[McpReport]):
    """Stops the MCP servers that the config no longer has, starts new and failed ones, and reports."""
    METHOD = "mcp/reload"
    session_id: str | None = None
    cwd: str | None = None
    """Stands for a new session in this folder."""
    env: dict[str, str] | None = None
    """By default the session's environment, else the daemon's."""
    name: str | None = None
    """This server starts afresh, even if it works."""
    wait_ms: int | None = None
    """How long to wait for those that are starting. By default, up to their timeouts."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ReloadPlugins(_wire.Request[PluginList]):
    """Makes every session load its plugins afresh, and lists those that a folder sees."""
    METHOD = "plugin/reload"
    cwd: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class RemoveRule(_wire.Request[Rules]):
    """Removes a stored rule that covers a folder. The result is the folder's rules."""
    METHOD = "rule/remove"
    path: str
    rule: str
    effect: Effect | str | None = None
    """Without it, the rule is removed from both lists."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Restart(_wire.Request[Done]):
    """Hands all work over to a new process. The reply comes when that begins, and every connection
    then ends. If this connection ends before the reply, the restart is withdrawn."""
    METHOD = "daemon/restart"
    program: str | None = None
    """The absolute path of the `cxagentd` to run. By default, and always under systemd, it is the
    path by which this daemon was started."""
    when_idle: bool | None = None
    """Lets all turns and workflows end first."""
    grace_seconds: int | None = None
    """How long the calls, checks and merges that are running get to end. The default is 60."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ResumeWorkflow(_wire.Request[WorkflowRun]):
    """Takes up a stopped, failed or interrupted run, with the script as it is now."""
    METHOD = "workflow/resume"
    session_id: str
    run_id: str | None = None
    overrides: Settings | None = None
    """They go on top of those that the run has."""
    env: dict[str, str] | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class Revert(_wire.Request[Done]):
    """Takes back a part of a file's change, such as one hunk. The client does the diffing."""
    METHOD = "session/revert"
    session_id: str
    path: str
    """A relative path starts at the session's folder."""
    expected: str
    """The file's whole text as the session left it, which is `after` of `session/changes`."""
    content: str
    """The whole text to write."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Rewind(_wire.Request[Rewound]):
    """Takes files, the conversation or both back to before a turn."""
    METHOD = "session/rewind"
    session_id: str
    turn_id: str | None = None
    """The first turn to undo. By default the newest that is not undone yet."""
    files: bool | None = None
    """True by default."""
    run_id: str | None = None
    """Undoes only what this run of a workflow changed."""
    paths: list[str] | None = None
    """Undoes only these files, and all under these folders, even if the origin of their change is
    uncertain. A relative path starts at the session's folder. The turn is by default the newest
    that changed one of them."""
    conversation: bool | None = None
    """True by default. With `paths` or `runId` the conversation stays."""
    dry_run: bool | None = None
    """Gives the result, and changes nothing."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class RunCommand(_wire.Request[CommandOutput]):
    """Runs a slash command."""
    METHOD = "session/command"
    session_id: str
    line: str
    """Such as `/rename review`, or `!git status` for a shell command."""
    env: dict[str, str] | None = None
    """Holds for the command and for what it starts, as a prompt's does for its turn."""
    overrides: Settings | None = None
    """Settings for what the command does: its turn, its calls, or the script that it starts."""
    attachments: list[Attachment] | None = None
    """This and the fields below go to the turn that the command starts, as in `session/prompt`."""
    delivery: Delivery | str | None = None
    output_schema: _typing.Any = None
    budget: Budget | None = None
    until: Until | None = None
    key: str | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class RunDoctor(_wire.Request[Diagnosis]):
    """Checks the config, each provider with a real tool call, the MCP servers and the sandbox."""
    METHOD = "daemon/doctor"
    cwd: str | None = None
    """Where MCP servers start. By default the daemon's working directory."""
    env: dict[str, str] | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class SearchDocs(_wire.Request[DocsHits]):
    """Finds the sections of the manual that have all the words."""
    METHOD = "docs/search"
    query: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class SendToolResult(_wire.Request[Done]):
    """Ends a call of a tool that this connection provides."""
    METHOD = "tool/result"
    session_id: str
    call_id: str
    output: _typing.Any
    """The model gets a string as it is, and any other value as JSON."""
    is_error: bool | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class Shutdown(_wire.Request[Done]):
    """Stops the daemon. Running turns end as `interrupted`."""
    METHOD = "daemon/shutdown"
    when_idle: bool | None = None
    """Lets all turns and workflows end first. The reply comes at once all the same."""
    while_connected: bool | None = None
    """Withdraws a stop that waits if this connection ends first."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class StartLogin(_wire.Request[StartedLogin]):
    """Begins a login to a model service. The daemon completes it when the browser comes back."""
    METHOD = "account/login"
    service: str
    """The only service is `chatgpt`."""
    env: dict[str, str] | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class StartMcpLogin(_wire.Request[McpLogin]):
    """Begins an OAuth login to an MCP server. The daemon completes it when the browser comes back."""
    METHOD = "mcp/login"
    session_id: str | None = None
    cwd: str | None = None
    """Stands for a new session in this folder."""
    env: dict[str, str] | None = None
    """By default the session's environment, else the daemon's."""
    name: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class StartWorkflow(_wire.Request[WorkflowRun]):
    """Starts a workflow in a session. It returns as soon as the run is stored."""
    METHOD = "workflow/start"
    session_id: str
    name: str
    args: _typing.Any = None
    """An empty object by default."""
    overrides: Settings | None = None
    """Settings for this run, and for the turn that gets its result."""
    env: dict[str, str] | None = None
    """Holds for this run, and becomes the session's if that has none."""
    hand_over: bool | None = None
    """Whether the session is prompted with the result or the failure; true by default."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class StopWorkflow(_wire.Request[WorkflowRun]):
    """Stops a run and its agents, and returns once they have ended."""
    METHOD = "workflow/stop"
    session_id: str
    run_id: str | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class TrustFolder(_wire.Request[Folder]):
    """Stores whether a folder, with its subfolders, is trusted."""
    METHOD = "folder/trust"
    path: str
    trusted: bool
    contained: bool | None = None
    """Whether the terminal starts its sessions there in the edit mode `contained`. Left out, that
    stays as it is while the folder is trusted."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Unforward(_wire.Request[Done]):
    """Ends a forward, and its connections."""
    METHOD = "session/unforward"
    session_id: str
    port: int
    """The port inside the session."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class ValidateAutomation(_wire.Request[AutomationValidation]):
    """Runs an automation against canned events, with no effect on anything. It needs no approval."""
    METHOD = "automation/validate"
    cwd: str
    name: str
    args: dict[str, _typing.Any] | None = None


@_dataclasses.dataclass(kw_only=True, repr=False)
class ValidateWorkflow(_wire.Request[WorkflowTrial]):
    """Compiles a workflow, and runs it once against canned agents. It has no effect and needs no approval."""
    METHOD = "workflow/validate"
    cwd: str
    name: str
    args: _typing.Any = None
    """An empty object by default."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class Wait(_wire.Request[Event]):
    """Waits, without a time limit, for a turn's `turn.ended` event."""
    METHOD = "session/wait"
    session_id: str
    turn_id: str | None = None
    """The newest turn by default."""


@_dataclasses.dataclass(kw_only=True, repr=False)
class WaitForLogin(_wire.Request[Done]):
    """Waits for the end of a login, which comes within ten minutes. A failed login is an error."""
    METHOD = "account/wait"
    login_id: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class WaitForMcpLogin(_wire.Request[Done]):
    """Waits for the end of a login, which comes within ten minutes. A failed login is an error."""
    METHOD = "mcp/wait"
    login_id: str


@_dataclasses.dataclass(kw_only=True, repr=False)
class WaitForWorkflow(_wire.Request[WorkflowRun]):
    """Waits, without a time limit, until a run is not running."""
    METHOD = "workflow/wait"
    session_id: str
    run_id: str | None = None


class SettingKeywords(_typing.TypedDict, total=False):
    """`Settings` as keyword arguments, which take only the known words."""
    provider: str | None
    """The name of a provider instance, or an unambiguous start of one. `INSTANCE/MODEL` is another
    model of that instance, and `URL#MODEL` a model at an address that the config needn't have."""
    effort: Effort | None
    """How much the model reasons. It gets the nearest effort that it takes."""
    edits: EditMode | None
    work: Work | None
    delegation: Delegation | None
    tools: list[str] | None
    """A tool selection."""
    max_turns: int | None
    """The most steps in one turn; 0 is no cap."""
    trust: bool | None
    """Treats the folder as trusted, or as untrusted, without storing that."""
    allow: list[str] | None
    deny: list[str] | None
    sandbox: SandboxSettings | None
    instructions: str | None
    """Text for the model, after the instruction files. In a prompt's `overrides` it goes along
    with the message, and adds to the session's."""
