// `npm run generate` writes this file from protocol/openrpc.json. Don't edit it.

/**
 * An event type or a word that a newer daemon sends. It is a string at run time. The type is opaque
 * so that comparisons still narrow, and so that a misspelt word doesn't compile.
 */
export declare enum Unlisted {
  Word = "(unlisted)",
}

/** An event of a type that this version doesn't know. It arrives with all its fields. */
export interface UnlistedEvent {
  type: Unlisted;
  seq: number;
  time: string;
  turnId?: string | null;
}

export interface ClientInfo {
  name: string;
  version?: string | null;
  /** Tells this client from others of its name, as a window's title or a job's number does. */
  label?: string | null;
}

export interface Initialized {
  protocolVersion: number;
  daemon: DaemonInfo;
  /** Stands for this connection in events. No other connection ever has it. */
  clientId?: string;
  /** The methods that this daemon serves. */
  capabilities: string[];
}

export interface DaemonInfo {
  version: string;
  pid: number;
  /** The daemon's program file has been replaced since it started. */
  outdated?: boolean;
}

/** Agrees on a protocol version. A client that skips it speaks version 1. */
export interface Initialize {
  protocolVersion: number;
  client?: ClientInfo | null;
}

/** Returns the OpenRPC document of this protocol. */
export type Discover = Record<string, never>;

export interface DaemonStatus {
  version: string;
  pid: number;
  socket: string;
  configFile: string;
  logFile: string;
  startedAt: string;
  warnings: string[];
  endpoints: Endpoint[];
  /** Sessions in memory. */
  loadedSessions: number;
  runningTurns: number;
  connections: number;
  /** Why the new program did not start, if this daemon is the old one that went on in its place. */
  restartFailure?: string | null;
}

/** A model server, and the requests to it. */
export interface Endpoint {
  /** Scheme, host and port. */
  url: string;
  /** The most requests in flight; 0 is no limit. */
  limit: number;
  active: number;
  waiting: number;
  /** The sessions that hold its slots. */
  holders: string[];
}

/** Describes the daemon. */
export type GetStatus = Record<string, never>;

/** The result of a method that has nothing to report. */
export type Done = Record<string, never>;

/** Stops the daemon. Running turns end as `interrupted`. */
export interface Shutdown {
  /** Lets all turns and workflows end first. The reply comes at once all the same. */
  whenIdle?: boolean | null;
  /** Withdraws a stop that waits if this connection ends first. */
  whileConnected?: boolean | null;
}

/**
 * Hands all work over to a new process. The reply comes when that begins, and every connection
 * then ends. If this connection ends before the reply, the restart is withdrawn.
 */
export interface Restart {
  /**
   * The absolute path of the `cxagentd` to run. By default, and always under systemd, it is the
   * path by which this daemon was started.
   */
  program?: string | null;
  /** Lets all turns and workflows end first. */
  whenIdle?: boolean | null;
  /** How long the calls, checks and merges that are running get to end. The default is 60. */
  graceSeconds?: number | null;
}

export interface Diagnosis {
  checks: Check[];
}

export interface Check {
  name: string;
  result: CheckResult;
  detail: string;
  fix?: string | null;
}

export type CheckResult = "ok" | "warning" | "failed" | Unlisted;

/** Checks the config, each provider with a real tool call, the MCP servers and the sandbox. */
export interface RunDoctor {
  /** Where MCP servers start. By default the daemon's working directory. */
  cwd?: string | null;
  env?: Record<string, string> | null;
}

/** It holds no secret. */
export interface ConfigReport {
  path: string;
  exists: boolean;
  /** While there are any, the last good config stays in force. */
  errors: string[];
  warnings: string[];
  providers: ProviderInfo[];
  defaultProvider?: string | null;
  /** The instance that reviews actions. Without one, there is no edit mode `auto`. */
  classifier?: string | null;
  ui: UiConfig;
}

export interface ProviderInfo {
  name: string;
  kind: string;
  model: string;
}

/** The keys that concern clients. */
export interface UiConfig {
  theme: string;
  /** The rows of a tool's output that are shown. */
  toolOutputLines: number;
  /** The keys of the composer. Absent means `emacs`. */
  keys?: KeyBindings | null;
}

export type KeyBindings = "emacs" | "vi" | Unlisted;

/** Reads the config file again if it changed, and reports on it. */
export type GetConfig = Record<string, never>;

/** Reads the config file again, changed or not, and reports on it. */
export type ReloadConfig = Record<string, never>;

export interface ConfigImport {
  /** The config file. */
  path: string;
  files: ImportedFile[];
}

/** One file of another agent. */
export interface ImportedFile {
  path: string;
  /** Why none of it can be used. */
  problem?: string | null;
  /** Its settings that the config didn't have. */
  added: ImportedSetting[];
  /** A sentence for each part that is left out or changed. */
  notes: string[];
}

export interface ImportedSetting {
  /** Such as `permissions.deny` or `mcp.docs`. It is `CXAGENT.md` for a line of that file. */
  key: string;
  value: unknown;
}

/** Adds the person's own settings of Claude Code, Codex and opencode to the config. */
export interface ImportConfig {
  /** Only reports what would be added. */
  dryRun?: boolean | null;
  /** Its `HOME`, `CLAUDE_CONFIG_DIR`, `CODEX_HOME` and `XDG_CONFIG_HOME` say where the files are. */
  env?: Record<string, string> | null;
}

export interface Offers {
  offers: Offer[];
  /** Each place that was tried in vain, with the reason. */
  missing: string[];
}

export interface Offer {
  /** Names the offer, and the instance that `setup/apply` writes, with a number if it is taken. */
  name: string;
  kind: string;
  baseUrl: string;
  /** The most suitable first. */
  models: string[];
}

/** Looks for API keys in the environment, and for model servers on this machine. */
export interface FindProviders {
  env?: Record<string, string> | null;
}

/** Tries a model of an offer and, if it calls a tool, writes it to the config file as the default. */
export interface ApplySetup {
  /** The name of the offer. */
  offer: string;
  model: string;
  env?: Record<string, string> | null;
}

export interface Models {
  /** Each instance's own model comes first, and then its others, the most suitable first. */
  models: ModelInfo[];
  /** The name of the model that a new session gets. */
  default?: string | null;
  /** Why a server's own list is missing. */
  warnings: string[];
}

/** A figure that is not known is left out. */
export interface ModelInfo {
  /** What the setting `provider` takes for this model: `INSTANCE` or `INSTANCE/MODEL`. */
  name: string;
  /** The name of the instance. */
  provider: string;
  model: string;
  window?: number | null;
  maxOutputTokens?: number | null;
  pricing?: ModelPrices | null;
  /** The values of the setting `effort` that make a difference to it, from the lowest. */
  efforts?: string[] | null;
}

/** Prices for a million tokens. The two cache prices default to `input`. */
export interface ModelPrices {
  input: number;
  output: number;
  cachedInput?: number | null;
  cacheWrite?: number | null;
  currency: string;
}

/**
 * Lists each instance's own model and the others that its server offers. Without a config, the
 * instances are the services whose keys are in the environment.
 */
export interface ListModels {
  /** Lists only this instance's models. */
  provider?: string | null;
  env?: Record<string, string> | null;
}

export interface StartedLogin {
  loginId: string;
  /** For the user to open in a browser. */
  url: string;
}

/** Begins a login to a model service. The daemon completes it when the browser comes back. */
export interface StartLogin {
  /** The only service is `chatgpt`. */
  service: string;
  env?: Record<string, string> | null;
}

/** Waits for the end of a login, which comes within ten minutes. A failed login is an error. */
export interface WaitForLogin {
  loginId: string;
}

export interface LoggedOut {
  /** Why the tokens could not be revoked. They are deleted all the same. */
  warning?: string | null;
}

/** Deletes the stored tokens of a model service, and asks the service to revoke them. */
export interface LogOut {
  service: string;
  env?: Record<string, string> | null;
}

export interface Folder {
  /** The real path. */
  path: string;
  /** Null until someone has decided. */
  trusted?: boolean | null;
  /** The answer to the terminal's offer of the edit mode `contained`, if there is one. */
  contained?: boolean | null;
}

/** Says whether a folder is trusted. */
export interface GetFolder {
  /** An absolute path. */
  path: string;
}

/** Stores whether a folder, with its subfolders, is trusted. */
export interface TrustFolder {
  path: string;
  trusted: boolean;
  /**
   * Whether the terminal starts its sessions there in the edit mode `contained`. Left out, that
   * stays as it is while the folder is trusted.
   */
  contained?: boolean | null;
}

export interface Files {
  /** Relative to the folder, best first. A query that is itself the path of a file comes first. */
  files: string[];
}

/** Finds files by a part of their path, for completion. What git ignores is left out. */
export interface FindFiles {
  /** The folder, as an absolute path. */
  path: string;
  /** Letters that the path has in this order, in any case. */
  query: string;
  /** 20 by default, and at most 1,000. */
  limit?: number | null;
}

export interface CheckedFiles {
  withheld: WithheldFile[];
}

export interface WithheldFile {
  /** The path as it was given. */
  path: string;
  /** A phrase for people, such as "it may hold secrets". */
  reason: string;
}

/** Says which files a client must not send to the model unasked. They need not exist. */
export interface CheckFiles {
  /** The rules of this session count, and those of its folder. */
  sessionId?: string | null;
  /** Without a session, the rules of this folder count. */
  cwd?: string | null;
  /** A relative path starts at the folder. */
  paths: string[];
}

export interface ProjectReport {
  root: string;
  /** Stands for the exact settings in the project's files. */
  digest: string;
  /** Whether a setting is `waiting` or `kept`. */
  needsApproval: boolean;
  /** Whether a person said no to this digest. */
  declined: boolean;
  /** Why no turn can run in the project, and why it can't be approved. */
  problem?: string | null;
  files: ProjectFile[];
  /** The files and their settings, for people. */
  text: string;
  /** What an approval would change, as a diff. If that is nothing, all settings in full. */
  diff: string;
}

export interface ProjectFile {
  /** Relative to the root, unless the file lies outside the project. */
  path: string;
  /** Why it can't be read, with the line. */
  problem?: string | null;
  settings: ProjectSetting[];
  /** A sentence for each part of the file that has no effect. */
  unsupported: string[];
}

/** One rule, server, type of agent, group of hooks or single value, in the terms of the config. */
export interface ProjectSetting {
  /** Such as `permissions.deny` or `mcp.docs`. */
  key: string;
  value: unknown;
  state: SettingState;
}

export type SettingState = "in-force" | "waiting" | "kept" | Unlisted;

/** Lists the settings files of a folder's project, and what of each is in force. */
export interface GetProject {
  /** An absolute path. */
  cwd: string;
}

/** Puts the project's settings in force as they are now. */
export interface ApproveProject {
  cwd: string;
  /** The digest that the person saw, or at least its first 12 characters. Another is refused. */
  digest: string;
}

/** Stores that a person said no to these settings, so that no terminal asks again until they change. */
export interface DeclineProject {
  cwd: string;
  digest: string;
}

export interface SkillReport {
  /** In the order of their names. */
  skills: SkillInfo[];
  /** Files and folders that can't be used. */
  skipped: SkippedFile[];
  /** Valid skills that lost to another. A built-in one has its name as its path. */
  superseded: SkippedFile[];
  /** The strongest first. */
  dirs: SkillDirectory[];
  /** The same for people. */
  text: string;
}

export interface SkillInfo {
  name: string;
  description: string;
  scope: SkillScope;
  /** Null for a built-in skill. */
  path?: string | null;
  /** Whether its text is in the session's context. */
  inForce: boolean;
  /** The model isn't told of it, and loads it only when a prompt names it. */
  unlisted: boolean;
  /** What its author should know, such as a `name` that is ignored. */
  notes: string[];
}

export type SkillScope = "project" | "personal" | "builtin" | Unlisted;

export interface SkippedFile {
  path: string;
  reason: string;
}

export interface SkillDirectory {
  path: string;
  state: DirectoryState;
}

/**
 * `superseded`: It has skills, but another directory comes first.
 *
 * `empty`: It has no valid skill.
 */
export type DirectoryState = "selected" | "missing" | "superseded" | "empty" | Unlisted;

/** Reports on the skills of a session or of a folder. Give one of the two. */
export interface ListSkills {
  sessionId?: string | null;
  cwd?: string | null;
}

export interface SkillText {
  name: string;
  /** A built-in skill has none. */
  path?: string | null;
  text: string;
}

/**
 * Gives the text that the `skill` tool has for a name, in a session or in a folder. It is never
 * cut, and it puts nothing in force.
 */
export interface GetSkill {
  name: string;
  sessionId?: string | null;
  cwd?: string | null;
}

export interface DocsPages {
  pages: DocsPage[];
}

export interface DocsPage {
  /** Its address. */
  name: string;
  title: string;
  summary: string;
  bytes: number;
  /** What may follow `#` in its address. */
  headings: string[];
}

/** Lists the pages of the manual. */
export type ListDocs = Record<string, never>;

export interface DocsText {
  /** In its full form, such as `cxagent-docs/skills#loading`. */
  address: string;
  text: string;
}

/** Gives a part of the manual as Markdown. */
export interface GetDocs {
  /** `PAGE`, `PAGE#HEADING` or `?WORDS`. Without it, the contents. */
  address?: string | null;
}

export interface DocsHits {
  /** The best first, and at most 8. */
  hits: DocsHit[];
  corrections: Correction[];
}

export interface DocsHit {
  address: string;
  snippet: string;
}

/** A word that the manual lacks, and those that were searched for in its place. */
export interface Correction {
  word: string;
  to: string[];
}

/** Finds the sections of the manual that have all the words. */
export interface SearchDocs {
  query: string;
}

export interface Rules {
  rules: RuleInfo[];
}

export interface RuleInfo {
  effect: Effect;
  rule: string;
  /** The folder that it is stored for. A rule from the config has none. */
  folder?: string | null;
  /** The file that has it, if that is a project's or another agent's. */
  file?: string | null;
}

export type Effect = "allow" | "deny" | "ask" | Unlisted;

/**
 * Lists the rules of the config and of the folder's project, and those stored for the folder and
 * its parents.
 */
export interface ListRules {
  /** Without it, the stored rules of all folders. */
  path?: string | null;
}

/** Stores a rule for a folder and its subfolders. The result is the folder's rules. */
export interface AddRule {
  path: string;
  effect: Effect;
  rule: string;
}

/** Removes a stored rule that covers a folder. The result is the folder's rules. */
export interface RemoveRule {
  path: string;
  rule: string;
  /** Without it, the rule is removed from both lists. */
  effect?: Effect | null;
}

export interface McpReport {
  /** By name. */
  servers: McpServerInfo[];
}

export interface McpServerInfo {
  name: string;
  status: McpStatus;
  /** Why it is not ready. */
  reason?: string | null;
  /** The end of its stderr, along with any lines on stdout that were not messages. */
  stderr?: string | null;
  /** The revision of MCP that it speaks. */
  protocolVersion?: string | null;
  pid?: number | null;
  instructions?: string | null;
  /** Those that models are offered. */
  tools: McpToolInfo[];
  /** Names each tool that is left out, and why. */
  warnings: string[];
}

export type McpStatus = "starting" | "ready" | "needs-login" | "failed" | "disabled" | Unlisted;

export interface McpToolInfo {
  /** What the server calls it. */
  name: string;
  /** What models and permission rules call it. */
  offeredAs: string;
  description: string;
  /** As the server sent it. */
  inputSchema: unknown;
}

/** Starts the MCP servers that don't run yet, and reports on each. */
export interface ListMcpServers {
  sessionId?: string | null;
  /** Stands for a new session in this folder. */
  cwd?: string | null;
  /** By default the session's environment, else the daemon's. */
  env?: Record<string, string> | null;
  /** Only this server. */
  name?: string | null;
  /** How long to wait for those that are starting. By default, up to their timeouts. */
  waitMs?: number | null;
}

/** Stops the MCP servers that the config no longer has, starts new and failed ones, and reports. */
export interface ReloadMcpServers {
  sessionId?: string | null;
  /** Stands for a new session in this folder. */
  cwd?: string | null;
  /** By default the session's environment, else the daemon's. */
  env?: Record<string, string> | null;
  /** This server starts afresh, even if it works. */
  name?: string | null;
  /** How long to wait for those that are starting. By default, up to their timeouts. */
  waitMs?: number | null;
}

export interface McpResult {
  /** What a model would read, without the cap. */
  text: string;
  isError: boolean;
  /** MCP's content blocks. */
  content: unknown[];
  structuredContent?: unknown;
}

/** Calls a tool of an MCP server by hand. No permission rule applies. */
export interface CallMcpTool {
  sessionId?: string | null;
  /** Stands for a new session in this folder. */
  cwd?: string | null;
  /** By default the session's environment, else the daemon's. */
  env?: Record<string, string> | null;
  /** The server's. */
  name: string;
  /** Either of the tool's names. */
  tool: string;
  arguments?: Record<string, unknown> | null;
}

export interface McpLogin {
  loginId: string;
  /** For the user to open in a browser. */
  url: string;
}

/** Begins an OAuth login to an MCP server. The daemon completes it when the browser comes back. */
export interface StartMcpLogin {
  sessionId?: string | null;
  /** Stands for a new session in this folder. */
  cwd?: string | null;
  /** By default the session's environment, else the daemon's. */
  env?: Record<string, string> | null;
  name: string;
}

/** Waits for the end of a login, which comes within ten minutes. A failed login is an error. */
export interface WaitForMcpLogin {
  loginId: string;
}

/** Deletes the stored tokens of an MCP server. */
export interface EndMcpLogin {
  sessionId?: string | null;
  /** Stands for a new session in this folder. */
  cwd?: string | null;
  /** By default the session's environment, else the daemon's. */
  env?: Record<string, string> | null;
  name: string;
}

/**
 * Whom a session serves. A prompt that is not `scripted` makes any session `interactive`.
 *
 * `interactive`: A person works in it.
 *
 * `script`: A script works in it, so an editor doesn't take it up unasked.
 *
 * `one-shot`: A script made it for one turn. It expires unless it has a name.
 */
export type SessionKind = "interactive" | "script" | "one-shot" | Unlisted;

/** A server, with the keys that it would have in the config. `${NAME}` is not replaced here. */
export interface McpServer {
  /** A program and its arguments. Give this or `url`. */
  command?: string[] | null;
  /** Absolute, or relative to the session's folder. */
  cwd?: string | null;
  env?: Record<string, string> | null;
  /** The address of a streamable HTTP server. */
  url?: string | null;
  headers?: Record<string, string> | null;
  /** False, on its own, switches the config's server of this name off for the session. */
  enabled?: boolean | null;
  timeoutMs?: number | null;
}

/** `default`: The instance's `reasoning`, or else the model's own. */
export type Effort =
  "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max" | "default" | Unlisted;

export type EditMode = "always-ask" | "accept-edits" | "auto" | "contained" | Unlisted;

/**
 * Whether the agent may change anything.
 *
 * `plan`: The agent only reads, until the user approves its plan.
 */
export type Work = "build" | "plan" | Unlisted;

export type Delegation = "fan-out" | "single" | Unlisted;

export interface SandboxSettings {
  mode?: SandboxMode | null;
  /** Further folders in which sandboxed commands may write. */
  writable?: string[] | null;
  network?: boolean | null;
  /** Further hosts that contained commands may reach: `host`, `*.host` or `host:port`. */
  domains?: string[] | null;
}

/**
 * Which commands run in the kernel sandbox.
 *
 * `unreviewed`: Those that no person, rule or policy approved.
 */
export type SandboxMode = "always" | "off" | "unreviewed" | Unlisted;

/** What happens when a call needs a person's approval. */
export type OnAsk = "wait" | "deny" | "allow" | Unlisted;

/** One conversation, bound to a folder. */
export interface Session {
  id: string;
  name?: string | null;
  /** The start of the first prompt, unless a client has set it. */
  title: string;
  labels?: Record<string, string>;
  cwd: string;
  worktree?: Worktree | null;
  /** The git branch that `cwd` is on. Only `session/get` gives it. */
  branch?: string | null;
  status: Status;
  /** Set while the running turn waits for its provider. */
  parked?: Parked | null;
  /** The start of the summary of the running turn's newest call or check. */
  activity?: string | null;
  /** How the last turn that ran has ended. */
  lastOutcome?: Outcome | null;
  /** Why an interrupted turn did not go on by itself, and what to do. The next turn clears it. */
  needs?: string | null;
  /** Absent means `interactive`. */
  kind?: SessionKind | null;
  /** Only in the reply to `session/create`. It is false if the name gave an existing session. */
  created?: boolean | null;
  /** Set for a sub-agent. */
  parentId?: string | null;
  /** The type of a sub-agent. */
  agentType?: string | null;
  /** Whether the folder counts as trusted, by a stored decision or by the `trust` setting. */
  trusted: boolean;
  /**
   * The name of a provider instance, or an unambiguous start of one. `INSTANCE/MODEL` is another
   * model of that instance, and `URL#MODEL` a model at an address that the config needn't have.
   */
  provider?: string | null;
  /** How much the model reasons. It gets the nearest effort that it takes. */
  effort?: Effort | null;
  edits?: EditMode | null;
  work?: Work | null;
  delegation?: Delegation | null;
  /** A tool selection. */
  tools?: string[] | null;
  /** The most steps in one turn; 0 is no cap. */
  maxTurns?: number | null;
  /** Treats the folder as trusted, or as untrusted, without storing that. */
  trust?: boolean | null;
  allow?: string[] | null;
  deny?: string[] | null;
  sandbox?: SandboxSettings | null;
  onAsk?: OnAsk | null;
  /**
   * Text for the model, after the instruction files. In a prompt's `overrides` it goes along
   * with the message, and adds to the session's.
   */
  instructions?: string | null;
  /** The `seq` of the newest event. */
  head: number;
  /** The running turn. */
  turnId?: string | null;
  /** The settings that hold for the running turn only. */
  overrides?: Settings | null;
  context: ContextUse;
  /** Sub-agents included. */
  usage: Usage;
  /** The same for each provider instance. */
  usageByProvider: Record<string, Usage>;
  /** The asks that are open. */
  asks: Ask[];
  queue: QueuedPrompt[];
  todos: Todo[];
  /** The skills in force. */
  skills: string[];
  /** The check of every turn whose prompt names none. */
  until?: string | null;
  /** The last run of a check, by a turn or by a merge. */
  lastCheck?: LastCheck | null;
  /** The size of the net change, as of the last turn's end, undo or redo. */
  changes?: ChangeCount | null;
  /** The last merge, unless the session has changed files since. */
  merge?: Merged | null;
  /** The runs of workflows that are under way. */
  workflows?: WorkflowRun[];
  /** The names of the armed automations. */
  automations?: string[];
  /** True from a cancel until the next prompt. */
  automationsPaused?: boolean | null;
  /** How many subscriptions follow this session. */
  clients: number;
  /** The connections that have those subscriptions. */
  attached?: AttachedClient[];
  /** Only in a `session/list` with a `query`. */
  match?: Match | null;
  createdAt: string;
  updatedAt: string;
  /** When this session will be deleted, unless it is used again. */
  expiresAt?: string | null;
}

/** The git worktree that was made for a session. It holds the session's `cwd`. */
export interface Worktree {
  path: string;
  branch: string;
  repository: string;
  /** The `cwd` that the session was asked for. */
  source: string;
  /** The branch that it started from, which a merge goes into by default. */
  target?: string | null;
}

/**
 * `waiting`: Waiting for a provider slot.
 *
 * `parked`: Waiting for a provider to come back, or for its rate limit to pass.
 */
export type Status = "idle" | "running" | "asking" | "closed" | "waiting" | "parked" | Unlisted;

/** Why a turn waits for its provider, and for how long. */
export interface Parked {
  /** How the last attempt failed. */
  reason: string;
  /** When the request is sent again. */
  retryAt: string;
  /** When the waiting ends at the latest. */
  giveUpAt: string;
}

/** `capped`: A limit was reached, which `limit` names. */
export type Outcome =
  "completed" | "cancelled" | "interrupted" | "stuck" | "failed" | "capped" | Unlisted;

/** How a session works. A field that is left out keeps its value. */
export interface Settings {
  /**
   * The name of a provider instance, or an unambiguous start of one. `INSTANCE/MODEL` is another
   * model of that instance, and `URL#MODEL` a model at an address that the config needn't have.
   */
  provider?: string | null;
  /** How much the model reasons. It gets the nearest effort that it takes. */
  effort?: Effort | null;
  edits?: EditMode | null;
  work?: Work | null;
  delegation?: Delegation | null;
  /** A tool selection. */
  tools?: string[] | null;
  /** The most steps in one turn; 0 is no cap. */
  maxTurns?: number | null;
  /** Treats the folder as trusted, or as untrusted, without storing that. */
  trust?: boolean | null;
  allow?: string[] | null;
  deny?: string[] | null;
  sandbox?: SandboxSettings | null;
  onAsk?: OnAsk | null;
  /**
   * Text for the model, after the instruction files. In a prompt's `overrides` it goes along
   * with the message, and adds to the session's.
   */
  instructions?: string | null;
}

/** The size of the model's context, in tokens. */
export interface ContextUse {
  used: number;
  /** Absent when it is not known. */
  window?: number | null;
}

export interface Usage {
  /** Cached ones included. */
  inputTokens: number;
  cachedTokens: number;
  outputTokens: number;
  cost?: number | null;
  /** The currency of `cost`. Absent means `USD`, and `XXX` marks a sum of several. */
  currency?: string;
}

/** A permission request, a question or a plan that waits for a person. */
export interface Ask {
  askId: string;
  kind: AskKind;
  summary: string;
  callId?: string | null;
  childId?: string | null;
  tool?: string | null;
  arguments?: Record<string, unknown> | null;
  /** Real paths: links and `..` are resolved. */
  paths?: string[] | null;
  /** Why the gate asks. */
  reason?: string | null;
  /** What `always` would store. Without it, `always` allows once. */
  rule?: string | null;
  diff?: string | null;
  questions?: Question[] | null;
  /** The whole plan, in Markdown. */
  plan?: string | null;
  /** The edit modes to which the approval of a plan can change. */
  editModes?: string[] | null;
  /** The plugin that makes the call. No `tool.started` or `tool.finished` then has its `callId`. */
  plugin?: string | null;
}

export type AskKind = "permission" | "question" | "plan" | Unlisted;

export interface Question {
  question: string;
  options?: QuestionOption[];
  multiple?: boolean | null;
}

export interface QuestionOption {
  label: string;
  description?: string | null;
}

export interface QueuedPrompt {
  turnId: string;
  text: string;
}

export interface Todo {
  text: string;
  status: TodoStatus;
}

export type TodoStatus = "pending" | "in_progress" | "completed" | "cancelled" | Unlisted;

export interface LastCheck {
  command: string;
  passed: boolean;
}

export interface ChangeCount {
  files: number;
  linesAdded: number;
  linesRemoved: number;
}

export interface Merged {
  outcome: MergeOutcome;
  into: string;
  /** What happened, for people. */
  text: string;
  /** The commit that the merge has put at the tip of `into`. */
  commit?: string | null;
  /** The files that conflict, relative to the top of the repository. */
  conflicts?: string[];
  /** How the check ended, if it ran. */
  check?: CheckFinished | null;
  /** Whether the worktree is gone, if `remove` asked for that. */
  removed?: boolean | null;
}

/**
 * `up-to-date`: The branch had all the work already.
 *
 * `failed`: A hook refused, local changes are in the way, or the merge was cancelled.
 */
export type MergeOutcome =
  "merged" | "conflict" | "check-failed" | "up-to-date" | "failed" | Unlisted;

/** How one run of the check ended. */
export interface CheckFinished {
  callId: string;
  command: string;
  /** Absent if the command didn't exit by itself. */
  exitCode?: number | null;
  /** The end of its output. It replaces the live output. */
  output: string;
  /** True if a cancel, the time budget or the daemon's end stopped it. That counts as no try. */
  stopped?: boolean | null;
  purpose?: CheckPurpose | null;
}

/**
 * Marks another command of the user's that is run and shown as a check is.
 *
 * `setup`: It is `worktree.setup`.
 *
 * `hook`: It is a git hook that a merge runs.
 */
export type CheckPurpose = "setup" | "hook" | Unlisted;

/** One run of a workflow. */
export interface WorkflowRun {
  id: string;
  /** The workflow's name. */
  name: string;
  status: WorkflowStatus;
  phase?: string | null;
  agentsStarted: number;
  agentsEnded: number;
  /** Input plus output, of the agents that have ended. */
  tokens: number;
  /** How many calls were refused because nobody could be asked. */
  denialCount: number;
  result?: unknown;
  /** Why it failed or was interrupted. */
  error?: string | null;
  /** The turn that was given the result or the failure. */
  turnId?: string | null;
  startedAt: string;
  endedAt?: string | null;
}

/** `interrupted`: The daemon was stopped, or could not take the run up after a crash. */
export type WorkflowStatus =
  "running" | "completed" | "failed" | "stopped" | "interrupted" | Unlisted;

export interface AttachedClient {
  clientId: string;
  /** The name that the client gave in `initialize`, else `client`. */
  name: string;
  label?: string | null;
}

/** A session's newest message that has all the words of a query. */
export interface Match {
  seq: number;
  /** One line of the text around the first word. */
  snippet: string;
}

/**
 * Makes a session. An existing `name` gives that session unchanged, if its folder is the same and
 * none of its settings is looser than what is asked for.
 */
export interface CreateSession {
  /** An absolute path. */
  cwd: string;
  name?: string | null;
  /** By default the start of the first prompt. */
  title?: string | null;
  labels?: Record<string, string> | null;
  /** The environment of shell commands, and the first place where `${VAR}` is looked up. */
  env?: Record<string, string> | null;
  /** Runs the session in a new git worktree of the repository that holds `cwd`. */
  worktree?: boolean | null;
  /** The branch, tag or commit at which the worktree starts, in place of `HEAD`. */
  base?: string | null;
  /** `interactive` by default. */
  kind?: SessionKind | null;
  /** MCP servers for this session alone. Like `env`, they are kept in memory only. */
  mcp?: Record<string, McpServer> | null;
  /**
   * The name of a provider instance, or an unambiguous start of one. `INSTANCE/MODEL` is another
   * model of that instance, and `URL#MODEL` a model at an address that the config needn't have.
   */
  provider?: string | null;
  /** How much the model reasons. It gets the nearest effort that it takes. */
  effort?: Effort | null;
  edits?: EditMode | null;
  work?: Work | null;
  delegation?: Delegation | null;
  /** A tool selection. */
  tools?: string[] | null;
  /** The most steps in one turn; 0 is no cap. */
  maxTurns?: number | null;
  /** Treats the folder as trusted, or as untrusted, without storing that. */
  trust?: boolean | null;
  allow?: string[] | null;
  deny?: string[] | null;
  sandbox?: SandboxSettings | null;
  onAsk?: OnAsk | null;
  /**
   * Text for the model, after the instruction files. In a prompt's `overrides` it goes along
   * with the message, and adds to the session's.
   */
  instructions?: string | null;
}

/** Describes a session. */
export interface GetSession {
  /** A name, an id, or at least the first six characters of an id, here and in every other method. */
  sessionId: string;
}

export interface SessionPage {
  sessions: Session[];
  nextCursor?: string | null;
}

/** Lists sessions, last active first, without sub-agents. */
export interface ListSessions {
  /** Only the sessions of this folder. */
  cwd?: string | null;
  /** With `cwd`, also those of the worktrees made from it, or from a subfolder in the same repository. */
  worktrees?: boolean | null;
  /** Only those of this folder, of its subfolders, and of the worktrees made from any of them. */
  under?: string | null;
  /** Only those that have all these labels. */
  labels?: Record<string, string> | null;
  /** Only those in which one message has all these words, in upper or lower case. */
  query?: string | null;
  /**
   * The `nextCursor` of the page before. A session that is used between two pages is never
   * missed, but may come twice.
   */
  cursor?: string | null;
  /** 100 by default, and at most 1,000. */
  limit?: number | null;
}

/** Changes a session's name, title, labels, folder, environment, MCP servers or settings. */
export interface ConfigureSession {
  sessionId: string;
  /** An empty one removes the name. */
  name?: string | null;
  title?: string | null;
  /** Sets these labels, removes those that are null, and leaves the others. */
  labels?: Record<string, string | null> | null;
  /** Gives these settings, such as `allow` or `sandbox.mode`, what a new session would have. */
  reset?: string[] | null;
  /** Moves the session to this folder, an absolute path. */
  cwd?: string | null;
  env?: Record<string, string> | null;
  /** Replaces the session's own MCP servers, from its next turn. */
  mcp?: Record<string, McpServer> | null;
  /**
   * The name of a provider instance, or an unambiguous start of one. `INSTANCE/MODEL` is another
   * model of that instance, and `URL#MODEL` a model at an address that the config needn't have.
   */
  provider?: string | null;
  /** How much the model reasons. It gets the nearest effort that it takes. */
  effort?: Effort | null;
  edits?: EditMode | null;
  work?: Work | null;
  delegation?: Delegation | null;
  /** A tool selection. */
  tools?: string[] | null;
  /** The most steps in one turn; 0 is no cap. */
  maxTurns?: number | null;
  /** Treats the folder as trusted, or as untrusted, without storing that. */
  trust?: boolean | null;
  allow?: string[] | null;
  deny?: string[] | null;
  sandbox?: SandboxSettings | null;
  onAsk?: OnAsk | null;
  /**
   * Text for the model, after the instruction files. In a prompt's `overrides` it goes along
   * with the message, and adds to the session's.
   */
  instructions?: string | null;
}

/**
 * What becomes of a prompt that arrives during a turn.
 *
 * `queue`: It is a turn of its own, after the others.
 *
 * `steer`: It joins the running turn after the current step.
 */
export type Delivery = "queue" | "steer" | Unlisted;

/** A text file, an image or a folder's listing, which the daemon reads when the prompt arrives. */
export interface FileAttachment {
  type: "file";
  /** Absolute, or relative to the session's folder. */
  path: string;
  /** The content in base64, from a client on another machine. `path` then only names it. */
  data?: string | null;
  /** Attaches a text file only from this line on. The first line is 1. */
  startLine?: number | null;
  /** The last line to attach. */
  endLine?: number | null;
}

export interface TextAttachment {
  type: "text";
  text: string;
  /** The file that the text is from. */
  path?: string | null;
  startLine?: number | null;
  endLine?: number | null;
  /** The text is from an editor's unsaved buffer, so edits to `path` are refused in this turn. */
  unsaved?: boolean | null;
}

export interface ImageAttachment {
  type: "image";
  mediaType: string;
  /** Base64. */
  data: string;
}

/**
 * Files with unsaved changes in an editor. Edits to them are refused in this turn, and the model
 * gets none of their text.
 */
export interface UnsavedAttachment {
  type: "unsaved";
  paths: string[];
}

/** Something that goes to the model along with a prompt. */
export type Attachment = FileAttachment | TextAttachment | ImageAttachment | UnsavedAttachment;

/** What a turn may spend, sub-agents included. */
export interface Budget {
  /** Input plus output. */
  tokens?: number | null;
  seconds?: number | null;
  /** In the currency of the prices. No request is sent that could cost more than is left. */
  cost?: number | null;
}

/** Names the check of one turn. */
export interface Until {
  /** A shell command. It passes if its exit code is 0. */
  command: string;
  /** How often it may run, 5 by default. The model goes on after each failure but the last. */
  tries?: number | null;
}

export interface Prompted {
  turnId: string;
  /** Whether the turn has to wait for others. */
  queued: boolean;
}

/** Starts, queues or steers a turn. It returns as soon as the prompt is stored. */
export interface Prompt {
  sessionId: string;
  text: string;
  delivery?: Delivery | null;
  attachments?: Attachment[] | null;
  /** Settings for this turn only. Its `allow` and `deny` add to the session's. */
  overrides?: Settings | null;
  /** Holds for this turn only. By default it is the session's, or else the client's own. */
  env?: Record<string, string> | null;
  /** A JSON Schema that the final answer must satisfy. */
  outputSchema?: unknown;
  budget?: Budget | null;
  /** The turn is completed only if this check passes. By default it is the session's. */
  until?: Until | null;
  /** A script sends this prompt, so the session keeps its `kind`. */
  scripted?: boolean | null;
  /** No client stays for the turn, so the daemon itself continues it after a crash. */
  detached?: boolean | null;
  /** A repeated key returns the first reply and sends nothing. */
  key?: string | null;
}

/** A prompt waits for the turns before it. */
export interface TurnQueuedEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "turn.queued";
  text: string;
}

export interface TurnStartedEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "turn.started";
  /** The interrupted or failed turn that this one takes up. */
  continues?: string | null;
  /** The settings that hold for this turn only. */
  overrides?: Settings | null;
  /** Whether the answer has to satisfy a schema, so that only `output` counts as one. */
  hasOutputSchema?: boolean | null;
}

/** A text is stored for the running turn. It becomes a `user.message` after the current step. */
export interface TurnSteeredEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "turn.steered";
  text: string;
}

export interface UserMessageEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "user.message";
  text: string;
  /** Who wrote it: `user`, `command` for the prompt of a slash command, `automation`, `workflow`, or `agent` for a sub-agent's task. */
  origin: string;
  /** A label for each attachment: its path, or else its type. */
  attachments?: string[];
}

export interface AssistantDeltaEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "assistant.delta";
  text: string;
}

export interface ReasoningDeltaEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "reasoning.delta";
  text: string;
}

/** The model is still writing a long tool call. The next `assistant.message` replaces this. */
export interface CallProgressEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "call.progress";
  /** The tool. */
  name: string;
  /** The file that the call names, as the model wrote it, if that has come yet. */
  path?: string | null;
  /** The size of the arguments so far. */
  bytes: number;
}

/** A whole reply. It replaces the deltas before it. */
export interface AssistantMessageEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "assistant.message";
  text: string;
  toolCalls: ToolCall[];
  /** True when the reply was cut short. */
  partial?: boolean | null;
  /** What the model showed of its reasoning. It replaces the `reasoning.delta`s before it. */
  reasoning?: string | null;
}

/** The next model request waits for a provider slot. */
export interface StepWaitingEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "step.waiting";
  /** The place in the endpoint's queue; 1 is next. */
  position: number;
  /** The sessions that hold the slots. */
  holders: string[];
}

/** The request that was waiting has got its slot, or the provider of a parked one answers. */
export interface StepResumedEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "step.resumed";
}

/** The request failed and is sent again. Clients drop the deltas since the last `assistant.message`. */
export interface StepRetryingEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "step.retrying";
  reason: string;
  delayMs: number;
  /** Set for a long wait. The session is `parked` until the next `step.*` event or reply. */
  parked?: Parked | null;
}

/** What one model request cost. A session's `usage` is the sum of these. */
export interface UsageAddedEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "usage.added";
  /** The provider instance. */
  provider: string;
  usage: Usage;
  /** True when the provider reported nothing, and the figures are estimates. */
  estimated?: boolean | null;
  /** The sub-agent that made the request. Its own log has the same event without this. */
  childId?: string | null;
}

/** A call has passed the gate. A refused call has no such event. */
export interface ToolStartedEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "tool.started";
  callId: string;
  name: string;
  summary: string;
  approvedBy: Approver;
  childId?: string | null;
  /** The connection that must run the call, and then send `tool/result`. */
  clientId?: string | null;
  /** The arguments for that connection. */
  arguments?: Record<string, unknown> | null;
}

/** Live output of a running command. */
export interface ToolOutputEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "tool.output";
  callId: string;
  text: string;
}

export interface ToolFinishedEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "tool.finished";
  callId: string;
  /** What the model is told. It replaces the live output. */
  output: string;
  isError: boolean;
  /** A unified diff. One over 512 KiB is abridged, and its last line says so. */
  diff?: string | null;
  /** The real paths of the files that the call changed. */
  paths?: string[] | null;
  /** The exit code of the call's command, if that exited by itself. */
  exitCode?: number | null;
  refusedBy?: Refuser | null;
}

/** A call that a plugin makes has passed the gate. Its result goes to the plugin alone. */
export interface PluginCalledEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "plugin.called";
  plugin: string;
  /** As in the ask, if there was one. */
  callId: string;
  /** The tool. */
  name: string;
  summary: string;
  approvedBy: Approver;
  childId?: string | null;
}

/** The model has given its answer, and the check runs. */
export interface CheckStartedEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "check.started";
  /** The `tool.output` events with this id are its live output. */
  callId: string;
  command: string;
  /** Which try this is, from 1. */
  attempt: number;
  tries: number;
  purpose?: CheckPurpose | null;
}

/** How one run of the check ended. */
export interface CheckFinishedEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "check.finished";
  callId: string;
  command: string;
  /** Absent if the command didn't exit by itself. */
  exitCode?: number | null;
  /** The end of its output. It replaces the live output. */
  output: string;
  /** True if a cancel, the time budget or the daemon's end stopped it. That counts as no try. */
  stopped?: boolean | null;
  purpose?: CheckPurpose | null;
}

/** A permission request, a question or a plan that waits for a person. */
export interface AskOpenedEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "ask.opened";
  askId: string;
  kind: AskKind;
  summary: string;
  callId?: string | null;
  childId?: string | null;
  tool?: string | null;
  arguments?: Record<string, unknown> | null;
  /** Real paths: links and `..` are resolved. */
  paths?: string[] | null;
  /** Why the gate asks. */
  reason?: string | null;
  /** What `always` would store. Without it, `always` allows once. */
  rule?: string | null;
  diff?: string | null;
  questions?: Question[] | null;
  /** The whole plan, in Markdown. */
  plan?: string | null;
  /** The edit modes to which the approval of a plan can change. */
  editModes?: string[] | null;
  /** The plugin that makes the call. No `tool.started` or `tool.finished` then has its `callId`. */
  plugin?: string | null;
}

export interface AskClosedEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the answering client gave in `initialize`, else `client`; `daemon`; or `rule`. */
  by: string;
  byClientId?: string | null;
  type: "ask.closed";
  askId: string;
  decision: Resolution;
  /** The label that this client gave, which tells it from others of its name. */
  byLabel?: string | null;
  reason?: string | null;
  answers?: string[][] | null;
  /** What `always` stores, if the answer changed the ask's `rule`. */
  rule?: string | null;
  /** The edit mode that was chosen along with a plan. */
  edits?: string | null;
  /** The answer has replaced the content that the edit writes. */
  amended?: boolean | null;
}

/** The fields of the session that changed. */
export interface SessionUpdatedEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "session.updated";
  /** Empty when the session has lost its name. */
  name?: string | null;
  title?: string | null;
  /** All the labels that the session has now. */
  labels?: Record<string, string> | null;
  /** These settings lose their values, before this event's own are applied. */
  reset?: string[] | null;
  /** The folder that the session has moved to. It loses a worktree that doesn't hold this folder. */
  cwd?: string | null;
  kind?: SessionKind | null;
  trusted?: boolean | null;
  /** Only `closed` and `idle`: the others follow from the events of a turn. */
  status?: Status | null;
  /**
   * The name of a provider instance, or an unambiguous start of one. `INSTANCE/MODEL` is another
   * model of that instance, and `URL#MODEL` a model at an address that the config needn't have.
   */
  provider?: string | null;
  /** How much the model reasons. It gets the nearest effort that it takes. */
  effort?: Effort | null;
  edits?: EditMode | null;
  work?: Work | null;
  delegation?: Delegation | null;
  /** A tool selection. */
  tools?: string[] | null;
  /** The most steps in one turn; 0 is no cap. */
  maxTurns?: number | null;
  /** Treats the folder as trusted, or as untrusted, without storing that. */
  trust?: boolean | null;
  allow?: string[] | null;
  deny?: string[] | null;
  sandbox?: SandboxSettings | null;
  onAsk?: OnAsk | null;
  /**
   * Text for the model, after the instruction files. In a prompt's `overrides` it goes along
   * with the message, and adds to the session's.
   */
  instructions?: string | null;
  context?: ContextUse | null;
  automations?: string[] | null;
  automationsPaused?: boolean | null;
  todos?: Todo[] | null;
  skills?: string[] | null;
  /** Empty when the session has lost its check. */
  until?: string | null;
  /** With this, the session loses its `merge`. */
  changes?: ChangeCount | null;
  merge?: Merged | null;
  /** It holds until the next `turn.started`. */
  needs?: string | null;
}

/** A turn and all later ones were undone. Their events stay in the log. */
export interface SessionRewoundEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "session.rewound";
  toTurnId: string;
  /** Whether their changes were undone. */
  files: boolean;
  /** Whether the model has forgotten them. */
  conversation: boolean;
  restored: string[];
  conflicts: string[];
  /** Only these paths were undone, and the turns stay. */
  paths?: string[] | null;
  /** Only a part of the change of the one file in `paths` was undone. */
  partial?: boolean | null;
  /** Only the changes of this run were undone, and the turns stay. */
  runId?: string | null;
  /** Those of `restored` that are gone. */
  removed?: string[];
  /** The files that stay, because the change may be someone else's. */
  uncertain?: string[];
  /** Sentences about whatever else stays, such as a commit. */
  remarks?: string[];
}

/** The last rewind was taken back. */
export interface SessionRedoneEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "session.redone";
  /** Whether the model knows the undone turns again. */
  conversation: boolean;
  /** The files that are again as they were before the rewind. */
  restored: string[];
  /** Those of `restored` that are gone. */
  removed: string[];
  /** The files that were left as they are, because someone has changed them since. */
  conflicts: string[];
}

/** The model's context was shortened or emptied. The log keeps everything. */
export interface ContextResetEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "context.reset";
  reason: ResetReason;
  summary?: string | null;
}

/** A run has started, was taken up, or has ended. */
export interface WorkflowUpdatedEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "workflow.updated";
  run: WorkflowRun;
}

/** A workflow has called `phase` or `log`. */
export interface WorkflowProgressEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "workflow.progress";
  runId: string;
  phase?: string | null;
  text?: string | null;
}

/** An agent of a workflow has started, or with an `outcome` has ended. */
export interface WorkflowAgentEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "workflow.agent";
  runId: string;
  /** Counts a run's agents from 1. An agent that is started again keeps its number. */
  number: number;
  label: string;
  /** The sub-agent's session. Its `turn.ended` is the journal's record of the result. */
  childId: string;
  /** Stands for what the script asked of it. */
  digest: string;
  outcome?: Outcome | null;
  tokens: number;
  /** Its calls that were refused because nobody could be asked. */
  denials: string[];
}

export interface NoticeEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "notice";
  level: Level;
  text: string;
}

export interface TurnEndedEvent {
  /** Starts at 1, and rises by exactly one. */
  seq: number;
  time: string;
  /** The turn that the event belongs to. */
  turnId?: string | null;
  /** The name that the client gave in `initialize`, else `client`. */
  by?: string | null;
  byClientId?: string | null;
  type: "turn.ended";
  outcome: Outcome;
  /** Why the turn was `interrupted`. */
  reason?: Interruption | null;
  /** Why the turn was `capped`. */
  limit?: Limit | null;
  /** The last run of the turn's check. */
  check?: CheckFinished | null;
  /** The final answer. */
  text: string;
  /** The answer as a value, when the prompt had an `outputSchema`. */
  output?: unknown;
  error?: TurnError | null;
  usage: Usage;
  /** The calls that were refused because nobody could be asked. */
  denials: string[];
  /** The files and links that differ from what they were when the turn started. */
  changedFiles: string[];
  /** Those of `changedFiles` that are gone. */
  removedFiles?: string[];
}

/** One numbered entry in a session's log. */
export type Event =
  | TurnQueuedEvent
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
  | UnlistedEvent;

/** A prompt waits for the turns before it. */
export interface TurnQueued {
  text: string;
}

export interface TurnStarted {
  /** The interrupted or failed turn that this one takes up. */
  continues?: string | null;
  /** The settings that hold for this turn only. */
  overrides?: Settings | null;
  /** Whether the answer has to satisfy a schema, so that only `output` counts as one. */
  hasOutputSchema?: boolean | null;
}

/** A text is stored for the running turn. It becomes a `user.message` after the current step. */
export interface TurnSteered {
  text: string;
}

export interface UserMessage {
  text: string;
  /** Who wrote it: `user`, `command` for the prompt of a slash command, `automation`, `workflow`, or `agent` for a sub-agent's task. */
  origin: string;
  /** A label for each attachment: its path, or else its type. */
  attachments?: string[];
}

export interface AssistantDelta {
  text: string;
}

export interface ReasoningDelta {
  text: string;
}

/** The model is still writing a long tool call. The next `assistant.message` replaces this. */
export interface CallProgress {
  /** The tool. */
  name: string;
  /** The file that the call names, as the model wrote it, if that has come yet. */
  path?: string | null;
  /** The size of the arguments so far. */
  bytes: number;
}

export interface ToolCall {
  /** Unique in the session. */
  callId: string;
  name: string;
  arguments: Record<string, unknown>;
}

/** A whole reply. It replaces the deltas before it. */
export interface AssistantMessage {
  text: string;
  toolCalls: ToolCall[];
  /** True when the reply was cut short. */
  partial?: boolean | null;
  /** What the model showed of its reasoning. It replaces the `reasoning.delta`s before it. */
  reasoning?: string | null;
}

/** The next model request waits for a provider slot. */
export interface StepWaiting {
  /** The place in the endpoint's queue; 1 is next. */
  position: number;
  /** The sessions that hold the slots. */
  holders: string[];
}

/** The request that was waiting has got its slot, or the provider of a parked one answers. */
export type StepResumed = Record<string, never>;

/** The request failed and is sent again. Clients drop the deltas since the last `assistant.message`. */
export interface StepRetrying {
  reason: string;
  delayMs: number;
  /** Set for a long wait. The session is `parked` until the next `step.*` event or reply. */
  parked?: Parked | null;
}

/** What one model request cost. A session's `usage` is the sum of these. */
export interface UsageAdded {
  /** The provider instance. */
  provider: string;
  usage: Usage;
  /** True when the provider reported nothing, and the figures are estimates. */
  estimated?: boolean | null;
  /** The sub-agent that made the request. Its own log has the same event without this. */
  childId?: string | null;
}

/**
 * `boundary`: The call needs no approval in this folder and mode.
 *
 * `policy`: The setting `onAsk`.
 *
 * `sandbox`: The edit mode `contained`, in which the sandbox takes the place of an approval.
 *
 * `hook`: A hook of the config's or of a plugin's.
 */
export type Approver =
  "rule" | "classifier" | "person" | "boundary" | "policy" | "sandbox" | "hook" | Unlisted;

/** A call has passed the gate. A refused call has no such event. */
export interface ToolStarted {
  callId: string;
  name: string;
  summary: string;
  approvedBy: Approver;
  childId?: string | null;
  /** The connection that must run the call, and then send `tool/result`. */
  clientId?: string | null;
  /** The arguments for that connection. */
  arguments?: Record<string, unknown> | null;
}

/** Live output of a running command. */
export interface ToolOutput {
  callId: string;
  text: string;
}

/**
 * Who or what kept a call from running.
 *
 * `rule`: A deny rule, or a limit that works like one, such as plan mode.
 *
 * `policy`: The call needed a person, and by the setting `onAsk` nobody could be asked.
 */
export type Refuser = "classifier" | "person" | "hook" | "rule" | "policy" | Unlisted;

export interface ToolFinished {
  callId: string;
  /** What the model is told. It replaces the live output. */
  output: string;
  isError: boolean;
  /** A unified diff. One over 512 KiB is abridged, and its last line says so. */
  diff?: string | null;
  /** The real paths of the files that the call changed. */
  paths?: string[] | null;
  /** The exit code of the call's command, if that exited by itself. */
  exitCode?: number | null;
  refusedBy?: Refuser | null;
}

/** A call that a plugin makes has passed the gate. Its result goes to the plugin alone. */
export interface PluginCalled {
  plugin: string;
  /** As in the ask, if there was one. */
  callId: string;
  /** The tool. */
  name: string;
  summary: string;
  approvedBy: Approver;
  childId?: string | null;
}

/** The model has given its answer, and the check runs. */
export interface CheckStarted {
  /** The `tool.output` events with this id are its live output. */
  callId: string;
  command: string;
  /** Which try this is, from 1. */
  attempt: number;
  tries: number;
  purpose?: CheckPurpose | null;
}

/** How an ask ended. */
export type Resolution = "allow" | "always" | "deny" | "answered" | "withdrawn" | Unlisted;

export interface AskClosed {
  askId: string;
  decision: Resolution;
  /** The name that the answering client gave in `initialize`, else `client`; `daemon`; or `rule`. */
  by: string;
  /** The label that this client gave, which tells it from others of its name. */
  byLabel?: string | null;
  reason?: string | null;
  answers?: string[][] | null;
  /** What `always` stores, if the answer changed the ask's `rule`. */
  rule?: string | null;
  /** The edit mode that was chosen along with a plan. */
  edits?: string | null;
  /** The answer has replaced the content that the edit writes. */
  amended?: boolean | null;
}

/** The fields of the session that changed. */
export interface SessionUpdated {
  /** Empty when the session has lost its name. */
  name?: string | null;
  title?: string | null;
  /** All the labels that the session has now. */
  labels?: Record<string, string> | null;
  /** These settings lose their values, before this event's own are applied. */
  reset?: string[] | null;
  /** The folder that the session has moved to. It loses a worktree that doesn't hold this folder. */
  cwd?: string | null;
  kind?: SessionKind | null;
  trusted?: boolean | null;
  /** Only `closed` and `idle`: the others follow from the events of a turn. */
  status?: Status | null;
  /**
   * The name of a provider instance, or an unambiguous start of one. `INSTANCE/MODEL` is another
   * model of that instance, and `URL#MODEL` a model at an address that the config needn't have.
   */
  provider?: string | null;
  /** How much the model reasons. It gets the nearest effort that it takes. */
  effort?: Effort | null;
  edits?: EditMode | null;
  work?: Work | null;
  delegation?: Delegation | null;
  /** A tool selection. */
  tools?: string[] | null;
  /** The most steps in one turn; 0 is no cap. */
  maxTurns?: number | null;
  /** Treats the folder as trusted, or as untrusted, without storing that. */
  trust?: boolean | null;
  allow?: string[] | null;
  deny?: string[] | null;
  sandbox?: SandboxSettings | null;
  onAsk?: OnAsk | null;
  /**
   * Text for the model, after the instruction files. In a prompt's `overrides` it goes along
   * with the message, and adds to the session's.
   */
  instructions?: string | null;
  context?: ContextUse | null;
  automations?: string[] | null;
  automationsPaused?: boolean | null;
  todos?: Todo[] | null;
  skills?: string[] | null;
  /** Empty when the session has lost its check. */
  until?: string | null;
  /** With this, the session loses its `merge`. */
  changes?: ChangeCount | null;
  merge?: Merged | null;
  /** It holds until the next `turn.started`. */
  needs?: string | null;
}

/** A turn and all later ones were undone. Their events stay in the log. */
export interface SessionRewound {
  toTurnId: string;
  /** Whether their changes were undone. */
  files: boolean;
  /** Whether the model has forgotten them. */
  conversation: boolean;
  restored: string[];
  conflicts: string[];
  /** Only these paths were undone, and the turns stay. */
  paths?: string[] | null;
  /** Only a part of the change of the one file in `paths` was undone. */
  partial?: boolean | null;
  /** Only the changes of this run were undone, and the turns stay. */
  runId?: string | null;
  /** Those of `restored` that are gone. */
  removed?: string[];
  /** The files that stay, because the change may be someone else's. */
  uncertain?: string[];
  /** Sentences about whatever else stays, such as a commit. */
  remarks?: string[];
}

/** The last rewind was taken back. */
export interface SessionRedone {
  /** Whether the model knows the undone turns again. */
  conversation: boolean;
  /** The files that are again as they were before the rewind. */
  restored: string[];
  /** Those of `restored` that are gone. */
  removed: string[];
  /** The files that were left as they are, because someone has changed them since. */
  conflicts: string[];
}

/** `trimmed`: Old tool output was dropped. */
export type ResetReason = "compacted" | "cleared" | "trimmed" | Unlisted;

/** The model's context was shortened or emptied. The log keeps everything. */
export interface ContextReset {
  reason: ResetReason;
  summary?: string | null;
}

/** A run has started, was taken up, or has ended. */
export interface WorkflowUpdated {
  run: WorkflowRun;
}

/** A workflow has called `phase` or `log`. */
export interface WorkflowProgress {
  runId: string;
  phase?: string | null;
  text?: string | null;
}

/** An agent of a workflow has started, or with an `outcome` has ended. */
export interface WorkflowAgent {
  runId: string;
  /** Counts a run's agents from 1. An agent that is started again keeps its number. */
  number: number;
  label: string;
  /** The sub-agent's session. Its `turn.ended` is the journal's record of the result. */
  childId: string;
  /** Stands for what the script asked of it. */
  digest: string;
  outcome?: Outcome | null;
  tokens: number;
  /** Its calls that were refused because nobody could be asked. */
  denials: string[];
}

export type Level = "info" | "warning" | "error" | Unlisted;

export interface Notice {
  level: Level;
  text: string;
}

/** What happened to the daemon. */
export type Interruption = "stopped" | "crashed" | Unlisted;

/**
 * The limit that ended a `capped` turn.
 *
 * `output`: The model's output limit cut the answer again and again.
 *
 * `until`: The check failed at its last try.
 *
 * `cost`: The next request could have passed `budget.cost` or the config's `limits.costPerDay`.
 */
export type Limit = "steps" | "tokens" | "seconds" | "output" | "until" | "cost" | Unlisted;

export interface TurnError {
  kind: ErrorKind;
  /** The cause and the fix. */
  message: string;
}

export type ErrorKind =
  | "auth"
  | "quota"
  | "provider"
  | "context"
  | "config"
  | "schema"
  | "storage"
  | "internal"
  | "hook"
  | Unlisted;

export interface TurnEnded {
  outcome: Outcome;
  /** Why the turn was `interrupted`. */
  reason?: Interruption | null;
  /** Why the turn was `capped`. */
  limit?: Limit | null;
  /** The last run of the turn's check. */
  check?: CheckFinished | null;
  /** The final answer. */
  text: string;
  /** The answer as a value, when the prompt had an `outputSchema`. */
  output?: unknown;
  error?: TurnError | null;
  usage: Usage;
  /** The calls that were refused because nobody could be asked. */
  denials: string[];
  /** The files and links that differ from what they were when the turn started. */
  changedFiles: string[];
  /** Those of `changedFiles` that are gone. */
  removedFiles?: string[];
}

/** Waits, without a time limit, for a turn's `turn.ended` event. */
export interface Wait {
  sessionId: string;
  /** The newest turn by default. */
  turnId?: string | null;
}

export interface Cancelled {
  /** The texts that the model never saw. */
  unsent: string[];
}

/** Cancels turns, and returns once they have ended. */
export interface Cancel {
  sessionId: string;
  /** By default the running turn and all queued ones. */
  turnId?: string | null;
}

export interface Continued {
  /** The new turn. Asking again gives the same one. */
  turnId: string;
  /** The new turns of the prompts that waited behind it. */
  queued?: string[];
}

/** Takes up an interrupted turn, with its overrides, schema and remaining budget. */
export interface Continue {
  sessionId: string;
  /** By default all turns that the last interruption ended, in their order. */
  turnId?: string | null;
  env?: Record<string, string> | null;
}

/** `always`: Allows, and stores the ask's `rule`. */
export type Decision = "allow" | "deny" | "always" | Unlisted;

/** Answers an ask: a permission or a plan with `decision`, a question with `answers`. */
export interface Answer {
  sessionId: string;
  askId: string;
  decision?: Decision | null;
  /** Told to the model along with a `deny`, or with `content`. */
  reason?: string | null;
  /** One list for each question. An empty list skips it. */
  answers?: string[][] | null;
  /** With `always`: what to store in place of the ask's `rule`. Commas separate several rules. */
  rule?: string | null;
  /** With `allow` for a plan: the edit mode in which to carry it out. */
  edits?: EditMode | null;
  /** With `allow` for an edit: what to write in place of the `after` of `ask/get`. */
  content?: string | null;
}

/** A call of this tool is a `tool.started` with its owner's `clientId`. */
export interface ClientTool {
  /** At most 64 letters, digits, `_` and `-`. */
  name: string;
  description: string;
  /** A JSON Schema of the arguments. */
  inputSchema: Record<string, unknown>;
}

/** Says what this connection provides to a session, until it calls again or closes. */
export interface Provide {
  sessionId: string;
  /** The tools that this client runs. The model is offered a new one from the next turn. */
  tools?: ClientTool[] | null;
  /**
   * Files with unsaved changes, absolute or relative to the session's folder. Edits to them
   * are refused in every turn.
   */
  unsaved?: string[] | null;
}

/** An attachment as it was stored. A file has become a text or an image. */
export interface StoredAttachment {
  type: AttachmentKind;
  path?: string | null;
  text?: string | null;
  startLine?: number | null;
  endLine?: number | null;
  unsaved?: boolean | null;
  mediaType?: string | null;
  /** An image, in base64. */
  data?: string | null;
}

export type AttachmentKind = "text" | "image" | Unlisted;

/** Reads an attachment of a `user.message`. */
export interface GetAttachment {
  sessionId: string;
  /** The `seq` of the `user.message`. */
  seq: number;
  /** The place in its `attachments`, from 0. */
  index: number;
}

/** A page of the log. `E` can be raw JSON, for a reader that passes events on unparsed. */
export interface EventPage {
  events: Event[];
  /** The `seq` of the session's newest event. */
  head: number;
}

/** Reads one page of the log, oldest first. */
export interface ReadEvents {
  sessionId: string;
  after?: number | null;
  /** Without `after`, the page is the one that ends just before this `seq`. */
  before?: number | null;
  /** 1,000 by default, and at most 10,000. A page also ends after about 4 MiB. */
  limit?: number | null;
  /** Leaves out deltas and live output that a later event replaced. */
  skipDeltas?: boolean | null;
}

export interface SavedOutput {
  /** Absent if nothing was kept beside the event. */
  text?: string | null;
}

/** Reads what was kept of a call's output, where its `tool.finished` has only an excerpt. */
export interface ReadOutput {
  sessionId: string;
  callId: string;
}

export interface CommandOutput {
  /** For people. */
  text: string;
  /** The same for programs. */
  data?: unknown;
  /** The turn that the command started. */
  turnId?: string | null;
}

/** Runs a slash command. */
export interface RunCommand {
  sessionId: string;
  /** Such as `/rename review`, or `!git status` for a shell command. */
  line: string;
  /** Holds for the command and for what it starts, as a prompt's does for its turn. */
  env?: Record<string, string> | null;
  /** Settings for what the command does: its turn, its calls, or the script that it starts. */
  overrides?: Settings | null;
  /** This and the fields below go to the turn that the command starts, as in `session/prompt`. */
  attachments?: Attachment[] | null;
  delivery?: Delivery | null;
  outputSchema?: unknown;
  budget?: Budget | null;
  until?: Until | null;
  key?: string | null;
}

/** Makes a session with a copy of another's conversation and settings, in the same folder. */
export interface Fork {
  sessionId: string;
  /** The last turn to keep. By default all that have ended are kept. */
  turnId?: string | null;
  name?: string | null;
}

export interface Changes {
  /** The files and links, in the order of their paths. */
  files: ChangedFile[];
  /** The names in the diffs start here: at the root of the repository, or else the session's folder. */
  root: string;
  /** Sentences about what the record lacks. */
  remarks?: string[];
  /** Present if more files follow than fit into one reply. */
  nextOffset?: number | null;
}

export interface ChangedFile {
  path: string;
  status: FileStatus;
  /** A patch in git's format. It is empty if the content can't be shown. */
  diff: string;
  /** Whether someone else has changed the file too, so that a rewind would leave it. */
  conflict: boolean;
  /** Whether someone else may have made the change. */
  uncertain: boolean;
  linesAdded: number;
  linesRemoved: number;
  /** Why the diff is missing or can't be applied. */
  caveat?: string | null;
  /** The old text, if `path` names this file, and it was a text file. */
  before?: string | null;
  /** The new text, likewise. */
  after?: string | null;
}

export type FileStatus = "added" | "modified" | "removed" | Unlisted;

/** Gives the net change of a session, without what has been undone. */
export interface GetChanges {
  sessionId: string;
  /** Only what this turn changed. */
  turnId?: string | null;
  /** Only what this run of a workflow changed. */
  runId?: string | null;
  /** Only this file, or all under this folder. A relative path starts at the session's folder. */
  path?: string | null;
  /** The `nextOffset` of the page before. */
  offset?: number | null;
}

export interface Rewound {
  /** The first turn that was undone. It is empty for a run that came before every turn. */
  turnId: string;
  /** The files that have their old content again, or are gone again. */
  restored: string[];
  /** The files that were left as they are, because someone else has changed them. */
  conflicts: string[];
  /** Those of `restored` that are gone. */
  removed?: string[];
  /** The files that were left as they are, because the change may be someone else's. */
  uncertain?: string[];
  /** Sentences about whatever else stays, such as a commit. */
  remarks?: string[];
}

/** Takes files, the conversation or both back to before a turn. */
export interface Rewind {
  sessionId: string;
  /** The first turn to undo. By default the newest that is not undone yet. */
  turnId?: string | null;
  /** True by default. */
  files?: boolean | null;
  /** Undoes only what this run of a workflow changed. */
  runId?: string | null;
  /**
   * Undoes only these files, and all under these folders, even if the origin of their change is
   * uncertain. A relative path starts at the session's folder. The turn is by default the newest
   * that changed one of them.
   */
  paths?: string[] | null;
  /** True by default. With `paths` or `runId` the conversation stays. */
  conversation?: boolean | null;
  /** Gives the result, and changes nothing. */
  dryRun?: boolean | null;
}

/** Takes back a part of a file's change, such as one hunk. The client does the diffing. */
export interface Revert {
  sessionId: string;
  /** A relative path starts at the session's folder. */
  path: string;
  /** The file's whole text as the session left it, which is `after` of `session/changes`. */
  expected: string;
  /** The whole text to write. */
  content: string;
}

/** Takes the last rewind back. After a newer turn, only its files come back. */
export interface Redo {
  sessionId: string;
}

/**
 * Commits the work in a session's worktree, and merges it into a branch. It has no time limit, and
 * `session/cancel` stops it.
 */
export interface Merge {
  sessionId: string;
  /** The `target` of the session's worktree by default. */
  into?: string | null;
  /** Gives the branch one commit with all the work. */
  squash?: boolean | null;
  /** The message of the commits that the merge makes. */
  message?: string | null;
  /** This must pass on the merged result. By default it is the check that the session had last. */
  until?: Until | null;
  /** Has the agent settle a conflict or mend a failing check, and then tries again. */
  resolve?: boolean | null;
  /** Removes the worktree and its branch once the work is merged. */
  remove?: boolean | null;
  /** The environment of git, its hooks and the check. */
  env?: Record<string, string> | null;
}

export interface Forwarded {
  /** The port that is open on `127.0.0.1`. */
  localPort: number;
  /** The same as a URL, such as `http://127.0.0.1:41873`. */
  url: string;
  /** Whether the session's server takes connections already. */
  listening: boolean;
}

/**
 * Makes a port of a session's private loopback reachable from the loopback of the daemon's machine,
 * until the session is closed. A second call gives the same address.
 */
export interface Forward {
  sessionId: string;
  /** The port on which the session's server listens, or will. */
  port: number;
  /** The port to open on the machine. By default a free one is chosen. */
  localPort?: number | null;
}

/** Ends a forward, and its connections. */
export interface Unforward {
  sessionId: string;
  /** The port inside the session. */
  port: number;
}

/** Cancels a session's turns and ends its jobs. A prompt opens it again. */
export interface CloseSession {
  sessionId: string;
}

export interface Deleted {
  /** The session's worktree, if that stays. */
  keptWorktree?: string | null;
  /** Why it stays. */
  keptReason?: string | null;
  /** The first 20 of the ignored files that keep it, relative to the worktree. */
  keptFiles?: string[];
}

/** Closes a session and removes all that was stored for it. */
export interface DeleteSession {
  sessionId: string;
  /** Removes its worktree even if that has files that git ignores. */
  force?: boolean | null;
}

export interface AgentTypes {
  types: AgentTypeInfo[];
  /** Set when no sub-agent can be started, because the tool `agent` is withheld. */
  withheldBy?: Withholder | null;
  /** The same for people. */
  text: string;
}

export interface AgentTypeInfo {
  name: string;
  shipped: boolean;
  /** What the parent reads, and chooses the type by. */
  description?: string | null;
  /** What the child reads. */
  briefing?: string | null;
  /** Absent when it is the parent's, as with `maxTurns` and `tools`. */
  provider?: string | null;
  maxTurns?: number | null;
  /** A tool selection. */
  tools?: string[] | null;
  /** Whether the gate lets it change nothing, other than a planner's plan. */
  readOnly?: boolean;
}

/**
 * What keeps a tool from a model.
 *
 * `config`: The key `llmAgent.tools`.
 *
 * `session`: The session's `tools`.
 *
 * `prompt`: The `tools` in a prompt's `overrides`.
 *
 * `agent-type`: Being a sub-agent of that type.
 *
 * `mode`: The delegation `single`.
 *
 * `unattended`: The conversation began with nobody there to answer.
 */
export type Withholder =
  "config" | "session" | "prompt" | "agent-type" | "mode" | "unattended" | Unlisted;

/** Lists the types of sub-agent: the shipped ones, and then the user's own. */
export interface ListAgentTypes {
  /** Asks whether this session can start them, and adds the types of its project. */
  sessionId?: string | null;
  /** Without a session, adds the types of this folder's project. */
  cwd?: string | null;
}

export interface AgentTypeReport {
  name: string;
  shipped: boolean;
  /** What the parent reads, and chooses the type by. */
  description?: string | null;
  /** What the child reads. */
  briefing?: string | null;
  /** Absent when it is the parent's, as with `maxTurns` and `tools`. */
  provider?: string | null;
  maxTurns?: number | null;
  /** A tool selection. */
  tools?: string[] | null;
  /** Whether the gate lets it change nothing, other than a planner's plan. */
  readOnly?: boolean;
  /** The same for people. */
  text: string;
}

/** Describes one type of sub-agent. */
export interface GetAgentType {
  name: string;
  /** Also looks among the types of this folder's project. */
  cwd?: string | null;
}

export interface Tools {
  tools: ToolInfo[];
}

export interface ToolInfo {
  name: string;
  /** What the model is told of a tool on offer. */
  description?: string | null;
  withheldBy?: Withholder | null;
}

/** Lists the tools that a session's next turn would offer, and then those that are withheld. */
export interface ListTools {
  sessionId: string;
  /** A selection to try, as a prompt would give it in `overrides`. */
  tools?: string[] | null;
}

/** Ends a call of a tool that this connection provides. */
export interface SendToolResult {
  sessionId: string;
  callId: string;
  /** The model gets a string as it is, and any other value as JSON. */
  output: unknown;
  isError?: boolean | null;
}

export interface Stats {
  /** The first day that counts, as `2026-12-25`. Absent when all do. */
  since?: string | null;
  total: Spend;
  /** The part of the total that sub-agents spent. */
  subAgents: Spend;
  /** Oldest first, without the days on which nothing was spent. */
  days: NamedSpend[];
  /** By repository, else by folder. Most tokens first, as with `models` and `agentTypes`. */
  projects: NamedSpend[];
  models: NamedSpend[];
  /** Top-level agents count as `(main)`. */
  agentTypes: NamedSpend[];
  /** Most characters first. */
  tools: ToolUse[];
  turns: TurnCount[];
  /** Set when some usage could not be recorded since the daemon started. */
  warning?: string | null;
  /** The same for people, with bars. */
  text: string;
}

export interface Spend {
  requests: number;
  /** Cached ones included. */
  inputTokens: number;
  cachedTokens: number;
  outputTokens: number;
  cost?: number | null;
  /** The currency of `cost`. Absent means `USD`, and `XXX` marks a sum of several. */
  currency?: string;
}

export interface NamedSpend {
  name: string;
  requests: number;
  /** Cached ones included. */
  inputTokens: number;
  cachedTokens: number;
  outputTokens: number;
  cost?: number | null;
  /** The currency of `cost`. Absent means `USD`, and `XXX` marks a sum of several. */
  currency?: string;
}

export interface ToolUse {
  name: string;
  calls: number;
  /** The calls that failed or were refused. */
  errors: number;
  /** In the results that the model got. */
  characters: number;
}

/** How many turns of one type of agent ended in one way. */
export interface TurnCount {
  agentType: string;
  outcome: Outcome;
  count: number;
}

/** Sums up the usage of all sessions, deleted ones included. */
export interface GetStats {
  /** Calendar days in the daemon's time zone, today included. 7 by default; 0 is all. */
  days?: number | null;
}

/** Deletes the history of usage. Sessions keep their own figures. */
export type ClearStats = Record<string, never>;

export interface OpenAsks {
  asks: OpenAsk[];
}

/** A permission request, a question or a plan that waits for a person. */
export interface OpenAsk {
  sessionId: string;
  sessionName?: string | null;
  askId: string;
  kind: AskKind;
  summary: string;
  callId?: string | null;
  childId?: string | null;
  tool?: string | null;
  arguments?: Record<string, unknown> | null;
  /** Real paths: links and `..` are resolved. */
  paths?: string[] | null;
  /** Why the gate asks. */
  reason?: string | null;
  /** What `always` would store. Without it, `always` allows once. */
  rule?: string | null;
  diff?: string | null;
  questions?: Question[] | null;
  /** The whole plan, in Markdown. */
  plan?: string | null;
  /** The edit modes to which the approval of a plan can change. */
  editModes?: string[] | null;
  /** The plugin that makes the call. No `tool.started` or `tool.finished` then has its `callId`. */
  plugin?: string | null;
}

/** Lists the open asks of all sessions. */
export type ListAsks = Record<string, never>;

/** A permission request, a question or a plan that waits for a person. */
export interface AskDetail {
  askId: string;
  kind: AskKind;
  summary: string;
  callId?: string | null;
  childId?: string | null;
  tool?: string | null;
  arguments?: Record<string, unknown> | null;
  /** Real paths: links and `..` are resolved. */
  paths?: string[] | null;
  /** Why the gate asks. */
  reason?: string | null;
  /** What `always` would store. Without it, `always` allows once. */
  rule?: string | null;
  diff?: string | null;
  questions?: Question[] | null;
  /** The whole plan, in Markdown. */
  plan?: string | null;
  /** The edit modes to which the approval of a plan can change. */
  editModes?: string[] | null;
  /** The plugin that makes the call. No `tool.started` or `tool.finished` then has its `callId`. */
  plugin?: string | null;
  /** The file's text now. It is null if the file is new, and absent if `after` is. */
  before?: string | null;
  /** The text that the edit would write. */
  after?: string | null;
}

/** Reads an open ask, with the whole texts if it is for an edit of one text file. */
export interface GetAsk {
  sessionId: string;
  askId: string;
}

export interface Commands {
  /** The built-in ones first. */
  commands: CommandInfo[];
  /** Files of custom commands that are not used. */
  skipped: SkippedFile[];
}

export interface CommandInfo {
  /** Without the slash. */
  name: string;
  description: string;
  argumentHint?: string | null;
  /** The file of a custom command, or the folder of its plugin. */
  path?: string | null;
}

/** Lists the slash commands. */
export interface ListCommands {
  /** Adds the custom commands of this session's folder. */
  sessionId?: string | null;
}

/** Stops the plugins' commands that are running in a session. Each gives its own reply. */
export interface CancelCommands {
  sessionId: string;
}

export interface ArmedAutomation {
  sessionId: string;
  sessionName?: string | null;
  name: string;
  /** With the defaults filled in. */
  args: Record<string, unknown>;
  /** An untrusted value appears as `{"$untrusted": value}`. */
  state: Record<string, unknown>;
  /** What it reacts to, for people. */
  triggers: string[];
  armedAt: string;
  /** When it fires next, if that is known. */
  nextAt?: string | null;
  /** A cancel has paused it until the session's next prompt. */
  paused: boolean;
  /** How many firings in a row have failed. */
  failures: number;
}

/** Arms an automation in a session, with an empty state. One that is armed already starts afresh. */
export interface ArmAutomation {
  sessionId: string;
  name: string;
  args?: Record<string, unknown> | null;
  /** Settings for the turns and workflows that it starts. */
  overrides?: Settings | null;
  /** Replaces the session's environment, which is the first place where secrets are looked up. */
  env?: Record<string, string> | null;
}

export interface Disarmed {
  names: string[];
}

/** Disarms automations, and stops a firing that is under way. Their turns and workflows go on. */
export interface DisarmAutomation {
  sessionId: string;
  /** All of the session's by default. */
  name?: string | null;
}

export interface ArmedAutomations {
  automations: ArmedAutomation[];
}

/** Lists the armed automations. */
export interface ListAutomations {
  /** All sessions by default. */
  sessionId?: string | null;
}

export interface AutomationHistory {
  firings: Firing[];
}

/** One run of an automation's body. */
export interface Firing {
  name: string;
  time: string;
  /** `armed`, `idle`, `needs_input`, `schedule` or `workflow_finished`. */
  trigger: string;
  outcome: FiringOutcome;
  /** Why it was not `completed`. A failure names the file and line. */
  reason?: string | null;
  /** What it did, in order. */
  actions: FiringAction[];
  /** The turn that its message started. */
  turnId?: string | null;
}

/**
 * `limited`: A rate limit stopped it.
 *
 * `cancelled`: The session was cancelled, or the automation disarmed, while it ran.
 */
export type FiringOutcome = "completed" | "skipped" | "failed" | "limited" | "cancelled" | Unlisted;

export interface FiringAction {
  /** `message`, `notify`, `http`, `start_workflow`, `log` or `disarm`. */
  function: string;
  text: string;
}

/** Reads a session's newest firings, oldest first. The last 100 of each automation are kept. */
export interface ReadAutomationHistory {
  sessionId: string;
  name?: string | null;
  /** 20 by default. */
  limit?: number | null;
}

export interface AutomationValidation {
  /** Whether no firing failed. */
  valid: boolean;
  firings: Firing[];
  /** The slash commands with which a person approves it, if need be, and arms it. */
  commands: string[];
}

/** Runs an automation against canned events, with no effect on anything. It needs no approval. */
export interface ValidateAutomation {
  cwd: string;
  name: string;
  args?: Record<string, unknown> | null;
}

/** What a workflow did with canned agents. */
export interface WorkflowTrial {
  /** How many agents it started. */
  agents: number;
  phases: string[];
  result: unknown;
}

/** Compiles a workflow, and runs it once against canned agents. It has no effect and needs no approval. */
export interface ValidateWorkflow {
  cwd: string;
  name: string;
  /** An empty object by default. */
  args?: unknown;
}

/** Starts a workflow in a session. It returns as soon as the run is stored. */
export interface StartWorkflow {
  sessionId: string;
  name: string;
  /** An empty object by default. */
  args?: unknown;
  /** Settings for this run, and for the turn that gets its result. */
  overrides?: Settings | null;
  /** Holds for this run, and becomes the session's if that has none. */
  env?: Record<string, string> | null;
  /** Whether the session is prompted with the result or the failure; true by default. */
  handOver?: boolean | null;
}

export interface WorkflowRuns {
  runs: WorkflowRun[];
}

/** Lists a session's runs, oldest first, without their results. */
export interface ListWorkflowRuns {
  sessionId: string;
}

export interface WorkflowReport {
  run: WorkflowRun;
  args: unknown;
  agents: WorkflowAgent[];
  /** The last 20 texts that it logged. */
  log: string[];
  /** Where its scratch files go. */
  folder: string;
}

/** Describes a run, with its agents. */
export interface GetWorkflowRun {
  sessionId: string;
  /** The newest run by default, here and in the other methods on a run. */
  runId?: string | null;
}

/** Waits, without a time limit, until a run is not running. */
export interface WaitForWorkflow {
  sessionId: string;
  runId?: string | null;
}

/** Stops a run and its agents, and returns once they have ended. */
export interface StopWorkflow {
  sessionId: string;
  runId?: string | null;
}

/** Takes up a stopped, failed or interrupted run, with the script as it is now. */
export interface ResumeWorkflow {
  sessionId: string;
  runId?: string | null;
  /** They go on top of those that the run has. */
  overrides?: Settings | null;
  env?: Record<string, string> | null;
}

export type ScriptKind = "workflow" | "automation" | "plugin" | Unlisted;

export interface ScriptList {
  scripts: ScriptInfo[];
}

export interface ScriptInfo {
  kind: ScriptKind;
  name: string;
  description: string;
  place: ScriptPlace;
  /** Its file, or a plugin's folder. A shipped script has none. */
  path?: string | null;
  /** Stands for its exact bytes. */
  digest: string;
  /** Whether it may run. Only a project's scripts need approval. */
  approved: boolean;
  /** Why it can't run, with the file and line. */
  problem?: string | null;
}

/** Where a script is from. Each place hides the scripts of the same name in those after it. */
export type ScriptPlace = "project" | "personal" | "shipped" | Unlisted;

/** Lists the scripts of one kind that a folder sees, invalid ones too. */
export interface ListScripts {
  kind: ScriptKind;
  cwd: string;
}

export interface ScriptSource {
  kind: ScriptKind;
  name: string;
  description: string;
  place: ScriptPlace;
  /** Its file, or a plugin's folder. A shipped script has none. */
  path?: string | null;
  /** Stands for its exact bytes. */
  digest: string;
  /** Whether it may run. Only a project's scripts need approval. */
  approved: boolean;
  /** Why it can't run, with the file and line. */
  problem?: string | null;
  files: ScriptFile[];
}

export interface ScriptFile {
  /** For a plugin, the path in its folder. */
  name: string;
  text: string;
}

/** Gives a script's text, so that a person can read what they approve. */
export interface GetScript {
  kind: ScriptKind;
  cwd: string;
  name: string;
}

/** Lets a project's script run until it is edited. */
export interface ApproveScript {
  kind: ScriptKind;
  cwd: string;
  name: string;
  /** The digest that the person saw, or at least its first 12 characters. Another is refused. */
  digest: string;
}

export interface PluginList {
  plugins: PluginInfo[];
}

/** A plugin that is invalid or not approved adds nothing. */
export interface PluginInfo {
  kind: ScriptKind;
  name: string;
  description: string;
  place: ScriptPlace;
  /** Its file, or a plugin's folder. A shipped script has none. */
  path?: string | null;
  /** Stands for its exact bytes. */
  digest: string;
  /** Whether it may run. Only a project's scripts need approval. */
  approved: boolean;
  /** Why it can't run, with the file and line. */
  problem?: string | null;
  tools: string[];
  /** Without the slash. */
  commands: string[];
  hooks: Hook[];
  hints: string[];
}

/** A moment at which a plugin can act. */
export type Hook =
  | "turn_start"
  | "turn_end"
  | "tool_before"
  | "tool_after"
  | "ask"
  | "session_start"
  | "session_end"
  | "prompt"
  | "permission"
  | "stop"
  | "compact_before"
  | "compact_after"
  | Unlisted;

/** Lists the plugins that a folder sees, with what each adds. */
export interface ListPlugins {
  cwd: string;
}

/** Makes every session load its plugins afresh, and lists those that a folder sees. */
export interface ReloadPlugins {
  cwd: string;
}

/** Sends every event after `after`, and then the live ones, as `session/event` notifications. */
export interface SubscribeSession {
  sessionId: string;
  /** A `seq` up to the session's `head`; 0 by default. */
  after?: number | null;
}

/** Ends a subscription. The result says whether this connection had it. */
export interface Unsubscribe {
  subscription: number;
}

/** Reports changes to any session and to the config, as `daemon/event` notifications. */
export type SubscribeDaemon = Record<string, never>;

export interface ChangedDaemonEvent {
  type: "changed";
  session: Session;
}

export interface DeletedDaemonEvent {
  type: "deleted";
  sessionId: string;
}

/** The config's file has changed, or was read again. */
export interface ConfigDaemonEvent {
  type: "config";
  config: ConfigReport;
}

/** A client that reads slowly gets only the newest state of each session. */
export type DaemonEvent =
  ChangedDaemonEvent | DeletedDaemonEvent | ConfigDaemonEvent | { type: Unlisted };

export interface SessionChanged {
  session: Session;
}

export interface SessionDeleted {
  sessionId: string;
}

/** The config's file has changed, or was read again. */
export interface ConfigChanged {
  config: ConfigReport;
}

/** The params and the result of each method. */
export interface Methods {
  /** Agrees on a protocol version. A client that skips it speaks version 1. */
  initialize: { params: Initialize; result: Initialized };
  /** Returns the OpenRPC document of this protocol. */
  "rpc.discover": { params: Discover; result: unknown };
  /** Describes the daemon. */
  "daemon/status": { params: GetStatus; result: DaemonStatus };
  /** Stops the daemon. Running turns end as `interrupted`. */
  "daemon/shutdown": { params: Shutdown; result: Done };
  /**
   * Hands all work over to a new process. The reply comes when that begins, and every connection
   * then ends. If this connection ends before the reply, the restart is withdrawn.
   */
  "daemon/restart": { params: Restart; result: Done };
  /** Checks the config, each provider with a real tool call, the MCP servers and the sandbox. */
  "daemon/doctor": { params: RunDoctor; result: Diagnosis };
  /** Reads the config file again if it changed, and reports on it. */
  "config/get": { params: GetConfig; result: ConfigReport };
  /** Reads the config file again, changed or not, and reports on it. */
  "config/reload": { params: ReloadConfig; result: ConfigReport };
  /** Adds the person's own settings of Claude Code, Codex and opencode to the config. */
  "config/import": { params: ImportConfig; result: ConfigImport };
  /** Looks for API keys in the environment, and for model servers on this machine. */
  "setup/find": { params: FindProviders; result: Offers };
  /** Tries a model of an offer and, if it calls a tool, writes it to the config file as the default. */
  "setup/apply": { params: ApplySetup; result: ConfigReport };
  /**
   * Lists each instance's own model and the others that its server offers. Without a config, the
   * instances are the services whose keys are in the environment.
   */
  "model/list": { params: ListModels; result: Models };
  /** Begins a login to a model service. The daemon completes it when the browser comes back. */
  "account/login": { params: StartLogin; result: StartedLogin };
  /** Waits for the end of a login, which comes within ten minutes. A failed login is an error. */
  "account/wait": { params: WaitForLogin; result: Done };
  /** Deletes the stored tokens of a model service, and asks the service to revoke them. */
  "account/logout": { params: LogOut; result: LoggedOut };
  /** Says whether a folder is trusted. */
  "folder/get": { params: GetFolder; result: Folder };
  /** Stores whether a folder, with its subfolders, is trusted. */
  "folder/trust": { params: TrustFolder; result: Folder };
  /** Finds files by a part of their path, for completion. What git ignores is left out. */
  "folder/files": { params: FindFiles; result: Files };
  /** Says which files a client must not send to the model unasked. They need not exist. */
  "file/check": { params: CheckFiles; result: CheckedFiles };
  /** Lists the settings files of a folder's project, and what of each is in force. */
  "project/get": { params: GetProject; result: ProjectReport };
  /** Puts the project's settings in force as they are now. */
  "project/approve": { params: ApproveProject; result: ProjectReport };
  /** Stores that a person said no to these settings, so that no terminal asks again until they change. */
  "project/decline": { params: DeclineProject; result: Done };
  /** Reports on the skills of a session or of a folder. Give one of the two. */
  "skill/list": { params: ListSkills; result: SkillReport };
  /**
   * Gives the text that the `skill` tool has for a name, in a session or in a folder. It is never
   * cut, and it puts nothing in force.
   */
  "skill/get": { params: GetSkill; result: SkillText };
  /** Lists the pages of the manual. */
  "docs/list": { params: ListDocs; result: DocsPages };
  /** Gives a part of the manual as Markdown. */
  "docs/get": { params: GetDocs; result: DocsText };
  /** Finds the sections of the manual that have all the words. */
  "docs/search": { params: SearchDocs; result: DocsHits };
  /**
   * Lists the rules of the config and of the folder's project, and those stored for the folder and
   * its parents.
   */
  "rule/list": { params: ListRules; result: Rules };
  /** Stores a rule for a folder and its subfolders. The result is the folder's rules. */
  "rule/add": { params: AddRule; result: Rules };
  /** Removes a stored rule that covers a folder. The result is the folder's rules. */
  "rule/remove": { params: RemoveRule; result: Rules };
  /** Starts the MCP servers that don't run yet, and reports on each. */
  "mcp/list": { params: ListMcpServers; result: McpReport };
  /** Stops the MCP servers that the config no longer has, starts new and failed ones, and reports. */
  "mcp/reload": { params: ReloadMcpServers; result: McpReport };
  /** Calls a tool of an MCP server by hand. No permission rule applies. */
  "mcp/call": { params: CallMcpTool; result: McpResult };
  /** Begins an OAuth login to an MCP server. The daemon completes it when the browser comes back. */
  "mcp/login": { params: StartMcpLogin; result: McpLogin };
  /** Waits for the end of a login, which comes within ten minutes. A failed login is an error. */
  "mcp/wait": { params: WaitForMcpLogin; result: Done };
  /** Deletes the stored tokens of an MCP server. */
  "mcp/logout": { params: EndMcpLogin; result: Done };
  /**
   * Makes a session. An existing `name` gives that session unchanged, if its folder is the same and
   * none of its settings is looser than what is asked for.
   */
  "session/create": { params: CreateSession; result: Session };
  /** Describes a session. */
  "session/get": { params: GetSession; result: Session };
  /** Lists sessions, last active first, without sub-agents. */
  "session/list": { params: ListSessions; result: SessionPage };
  /** Changes a session's name, title, labels, folder, environment, MCP servers or settings. */
  "session/configure": { params: ConfigureSession; result: Session };
  /** Starts, queues or steers a turn. It returns as soon as the prompt is stored. */
  "session/prompt": { params: Prompt; result: Prompted };
  /** Waits, without a time limit, for a turn's `turn.ended` event. */
  "session/wait": { params: Wait; result: Event };
  /** Cancels turns, and returns once they have ended. */
  "session/cancel": { params: Cancel; result: Cancelled };
  /** Takes up an interrupted turn, with its overrides, schema and remaining budget. */
  "session/continue": { params: Continue; result: Continued };
  /** Answers an ask: a permission or a plan with `decision`, a question with `answers`. */
  "session/answer": { params: Answer; result: Done };
  /** Says what this connection provides to a session, until it calls again or closes. */
  "session/provide": { params: Provide; result: Done };
  /** Reads an attachment of a `user.message`. */
  "session/attachment": { params: GetAttachment; result: StoredAttachment };
  /** Reads one page of the log, oldest first. */
  "session/events": { params: ReadEvents; result: EventPage };
  /** Reads what was kept of a call's output, where its `tool.finished` has only an excerpt. */
  "session/output": { params: ReadOutput; result: SavedOutput };
  /** Runs a slash command. */
  "session/command": { params: RunCommand; result: CommandOutput };
  /** Makes a session with a copy of another's conversation and settings, in the same folder. */
  "session/fork": { params: Fork; result: Session };
  /** Gives the net change of a session, without what has been undone. */
  "session/changes": { params: GetChanges; result: Changes };
  /** Takes files, the conversation or both back to before a turn. */
  "session/rewind": { params: Rewind; result: Rewound };
  /** Takes back a part of a file's change, such as one hunk. The client does the diffing. */
  "session/revert": { params: Revert; result: Done };
  /** Takes the last rewind back. After a newer turn, only its files come back. */
  "session/redo": { params: Redo; result: SessionRedone };
  /**
   * Commits the work in a session's worktree, and merges it into a branch. It has no time limit, and
   * `session/cancel` stops it.
   */
  "session/merge": { params: Merge; result: Merged };
  /**
   * Makes a port of a session's private loopback reachable from the loopback of the daemon's machine,
   * until the session is closed. A second call gives the same address.
   */
  "session/forward": { params: Forward; result: Forwarded };
  /** Ends a forward, and its connections. */
  "session/unforward": { params: Unforward; result: Done };
  /** Cancels a session's turns and ends its jobs. A prompt opens it again. */
  "session/close": { params: CloseSession; result: Done };
  /** Closes a session and removes all that was stored for it. */
  "session/delete": { params: DeleteSession; result: Deleted };
  /** Lists the types of sub-agent: the shipped ones, and then the user's own. */
  "agent/list": { params: ListAgentTypes; result: AgentTypes };
  /** Describes one type of sub-agent. */
  "agent/get": { params: GetAgentType; result: AgentTypeReport };
  /** Lists the tools that a session's next turn would offer, and then those that are withheld. */
  "tool/list": { params: ListTools; result: Tools };
  /** Ends a call of a tool that this connection provides. */
  "tool/result": { params: SendToolResult; result: Done };
  /** Sums up the usage of all sessions, deleted ones included. */
  "stats/get": { params: GetStats; result: Stats };
  /** Deletes the history of usage. Sessions keep their own figures. */
  "stats/clear": { params: ClearStats; result: Done };
  /** Lists the open asks of all sessions. */
  "ask/list": { params: ListAsks; result: OpenAsks };
  /** Reads an open ask, with the whole texts if it is for an edit of one text file. */
  "ask/get": { params: GetAsk; result: AskDetail };
  /** Lists the slash commands. */
  "command/list": { params: ListCommands; result: Commands };
  /** Stops the plugins' commands that are running in a session. Each gives its own reply. */
  "command/cancel": { params: CancelCommands; result: Done };
  /** Arms an automation in a session, with an empty state. One that is armed already starts afresh. */
  "automation/arm": { params: ArmAutomation; result: ArmedAutomation };
  /** Disarms automations, and stops a firing that is under way. Their turns and workflows go on. */
  "automation/disarm": { params: DisarmAutomation; result: Disarmed };
  /** Lists the armed automations. */
  "automation/list": { params: ListAutomations; result: ArmedAutomations };
  /** Reads a session's newest firings, oldest first. The last 100 of each automation are kept. */
  "automation/history": { params: ReadAutomationHistory; result: AutomationHistory };
  /** Runs an automation against canned events, with no effect on anything. It needs no approval. */
  "automation/validate": { params: ValidateAutomation; result: AutomationValidation };
  /** Compiles a workflow, and runs it once against canned agents. It has no effect and needs no approval. */
  "workflow/validate": { params: ValidateWorkflow; result: WorkflowTrial };
  /** Starts a workflow in a session. It returns as soon as the run is stored. */
  "workflow/start": { params: StartWorkflow; result: WorkflowRun };
  /** Lists a session's runs, oldest first, without their results. */
  "workflow/list": { params: ListWorkflowRuns; result: WorkflowRuns };
  /** Describes a run, with its agents. */
  "workflow/get": { params: GetWorkflowRun; result: WorkflowReport };
  /** Waits, without a time limit, until a run is not running. */
  "workflow/wait": { params: WaitForWorkflow; result: WorkflowRun };
  /** Stops a run and its agents, and returns once they have ended. */
  "workflow/stop": { params: StopWorkflow; result: WorkflowRun };
  /** Takes up a stopped, failed or interrupted run, with the script as it is now. */
  "workflow/resume": { params: ResumeWorkflow; result: WorkflowRun };
  /** Lists the scripts of one kind that a folder sees, invalid ones too. */
  "script/list": { params: ListScripts; result: ScriptList };
  /** Gives a script's text, so that a person can read what they approve. */
  "script/get": { params: GetScript; result: ScriptSource };
  /** Lets a project's script run until it is edited. */
  "script/approve": { params: ApproveScript; result: ScriptInfo };
  /** Lists the plugins that a folder sees, with what each adds. */
  "plugin/list": { params: ListPlugins; result: PluginList };
  /** Makes every session load its plugins afresh, and lists those that a folder sees. */
  "plugin/reload": { params: ReloadPlugins; result: PluginList };
  /** Sends every event after `after`, and then the live ones, as `session/event` notifications. */
  "session/subscribe": { params: SubscribeSession; result: number };
  /** Ends a subscription. The result says whether this connection had it. */
  "session/unsubscribe": { params: Unsubscribe; result: boolean };
  /** Reports changes to any session and to the config, as `daemon/event` notifications. */
  "daemon/subscribe": { params: SubscribeDaemon; result: number };
  /** Ends a subscription. The result says whether this connection had it. */
  "daemon/unsubscribe": { params: Unsubscribe; result: boolean };
}
