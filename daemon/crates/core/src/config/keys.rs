//! Every key of the file, with its check and its default.

use std::sync::Arc;
use std::time::Duration;

use cxagent_os::sandbox::Limits;
use cxagent_permission::Rule;
use cxagent_protocol::{EditMode, KeyBindings, SandboxMode, ScriptKind, UiConfig};
use cxagent_provider::{
    AuthSetting, CacheTtl, Origin, Pricing, PromptProfile, ProviderConfig, ProviderKind,
};

use super::foreign::OtherAgent;
use super::model::{Config, Permissions, SandboxConfig, experimental_key};
use super::section::{Findings, Section};
use super::{agents, hooks, mcp, selection, skills, syntax, value};

const MILLISECOND: Duration = Duration::from_millis(1);
const SECOND: Duration = Duration::from_secs(1);
const DAY: Duration = Duration::from_hours(24);

/// Reads the text of a config file. It returns a config unless the findings hold an error.
pub fn parse(text: &str) -> (Option<Config>, Findings) {
    let mut findings = Findings::default();
    let Some(fields) = syntax::read(text, &mut findings) else { return (None, findings) };
    let config = Section::root(fields, &mut findings, config);
    if findings.errors.is_empty() { (Some(config), findings) } else { (None, findings) }
}

impl Default for Config {
    fn default() -> Self {
        Section::root(serde_json::Map::new(), &mut Findings::default(), config)
    }
}

pub(super) fn config(root: &mut Section) -> Config {
    let providers = root.sections("providers", provider);
    if providers.is_empty() {
        root.error("providers", "must hold at least one instance; `cxagent setup` adds one");
    }
    let names: Vec<_> = providers.iter().map(|(name, _)| name.clone()).collect();
    // Without any instance, the error above says enough.
    let instance_name = |name: &_| {
        if names.is_empty() { value::text(name) } else { value::instance_name(&names)(name) }
    };
    check_fallbacks(root, &providers, &names);
    let (max_turns, compress_threshold, max_wait) = root.section("orchestrator", |section| {
        let max_turns = section.get("maxTurns", value::count(0)).unwrap_or(300);
        let compress_threshold = section.get("contextCompressThreshold", value::count(1));
        let max_wait = section.get("maxWaitSeconds", value::duration(SECOND));
        (max_turns, compress_threshold, max_wait.unwrap_or(900 * SECOND))
    });
    let (retention, idle_unload, mcp_idle) = root.section("sessions", |section| {
        let retention = section.get("retentionDays", value::duration(DAY));
        let idle_unload = section.get("idleUnloadSeconds", value::duration(SECOND));
        let mcp_idle = section.get("mcpIdleSeconds", value::duration(SECOND));
        (retention, idle_unload.unwrap_or(60 * SECOND), mcp_idle.unwrap_or(300 * SECOND))
    });
    let permissions = root.section("permissions", permissions);
    if permissions.edits == EditMode::Auto && !root.has("classifier") {
        root.error("classifier", "is missing, and permissions.edits is `auto`, which needs one");
    }
    Config {
        providers: providers.into_iter().collect(),
        default_provider: root.get("defaultProvider", instance_name),
        classifier: root.get("classifier", instance_name),
        max_turns,
        compress_threshold,
        max_wait,
        cost_per_day: root.section("limits", |section| section.get("costPerDay", value::amount)),
        tools: root.section("llmAgent", selection::read),
        agents: agents::read(root, &names),
        permissions,
        sandbox: root.section("sandbox", sandbox),
        skills: root.section("skills", skills::read),
        hooks: hooks::read(root),
        notify: root.get("notify", value::argv),
        shell_timeout: root.section("shell", |section| {
            section.get("timeoutSeconds", value::timeout(SECOND)).unwrap_or(120 * SECOND)
        }),
        worktree_setup: root.section("worktree", |section| section.get("setup", value::text)),
        retention,
        idle_unload,
        mcp: mcp::servers(root),
        mcp_idle,
        experimental: root.section("experimental", |section| {
            let is_on =
                |kind: &_| section.get(experimental_key(*kind), value::boolean) == Some(true);
            ScriptKind::ALL.iter().copied().filter(is_on).collect()
        }),
        ui: ui(root),
        dump_requests: root.section("debug", |section| {
            section.get("dumpRequests", value::boolean).unwrap_or(false)
        }),
    }
}

fn provider(name: &str, section: &mut Section) -> Arc<ProviderConfig> {
    let kind = section.require("kind", value::one_of(&ProviderKind::ALL));
    if kind == Some(ProviderKind::OpenAiCompatible) && !section.has("baseUrl") {
        section.error("baseUrl", "is missing; give the server's, such as http://127.0.0.1:8080/v1");
    }
    let kind = kind.unwrap_or_default();
    let model = match kind {
        // A server that holds one model takes requests that name none.
        ProviderKind::OpenAiCompatible | ProviderKind::Mock => {
            section.get("model", value::template)
        }
        _ => section.require("model", value::template),
    };
    if section.has("apiKey") && section.has("apiKeyCommand") {
        section.warn("apiKey", "is ignored, because apiKeyCommand is set");
    }
    if section.has("env") && !section.has("command") {
        section.warn("env", "is ignored, because there is no command to start with it");
    }
    Arc::new(ProviderConfig {
        name: name.into(),
        origin: Origin::Config,
        kind,
        model: model.map(|template| template.0).unwrap_or_default(),
        base_url: section.get("baseUrl", value::url),
        api_key: section.get("apiKey", value::header_value),
        api_key_command: section.get("apiKeyCommand", value::argv),
        auth: auth(kind, section),
        headers: section.map("headers", value::header),
        context_window: section.get("contextWindow", value::count(1)),
        profile: section
            .get("profile", value::one_of(&[PromptProfile::Small, PromptProfile::Full])),
        concurrency: section.get("maxConcurrentAgents", value::concurrency).unwrap_or_default(),
        command: section.get("command", value::argv),
        env: section.map("env", value::variable).into_iter().collect(),
        max_output_tokens: section.get("maxOutputTokens", value::count(1)),
        reasoning: section.get("reasoning", value::reasoning),
        cache_ttl: section
            .get("cacheTtl", value::one_of(&[CacheTtl::FiveMinutes, CacheTtl::OneHour])),
        extra_body: section.get("extraBody", value::object).unwrap_or_default(),
        idle_timeout: section.get("idleTimeoutMs", value::timeout(MILLISECOND)),
        pricing: section.optional_section("pricing", pricing),
        fallback: section.list("fallback", value::text),
    })
}

/// A fallback may name an instance that comes later in the file, so it is checked after all are read.
fn check_fallbacks(
    root: &mut Section,
    providers: &[(String, Arc<ProviderConfig>)],
    names: &[String],
) {
    for (name, provider) in providers {
        let key = format!("providers.{name}.fallback");
        for fallback in &provider.fallback {
            if fallback == name {
                root.warn(&key, "names the instance itself, which is ignored");
            } else if let Err(problem) = value::instance_name(names)(&fallback.as_str().into()) {
                root.error(&key, problem);
            }
        }
    }
}

fn auth(kind: ProviderKind, section: &mut Section) -> Option<AuthSetting> {
    let auth = section.get("auth", value::one_of(&[AuthSetting::Aws, AuthSetting::ChatGpt]))?;
    if section.has("apiKey") {
        section.warn("apiKey", "is ignored, because auth is set");
    }
    if auth == AuthSetting::ChatGpt {
        if kind != ProviderKind::OpenAi || section.has("baseUrl") {
            section.error("auth", "is `chatgpt`, which needs the kind `openai` and no baseUrl, since its tokens go only to OpenAI");
        }
        for key in ["apiKeyCommand", "maxOutputTokens"] {
            if section.has(key) {
                section.warn(key, "is ignored, because auth is `chatgpt`");
            }
        }
    }
    Some(auth)
}

fn pricing(section: &mut Section) -> Pricing {
    Pricing {
        input: section.require("input", value::amount).unwrap_or_default(),
        output: section.require("output", value::amount).unwrap_or_default(),
        cached_input: section.get("cachedInput", value::amount),
        cache_write: section.get("cacheWrite", value::amount),
        currency: section.get("currency", value::currency).unwrap_or_default(),
        long_context: None,
    }
}

fn permissions(section: &mut Section) -> Permissions {
    let allow = section.list("allow", value::rule);
    let deny = guarding_rules(section, "deny");
    let ask = guarding_rules(section, "ask");
    let reviewable = section.list("reviewable", value::rule);
    let imported = section.list("imported", value::one_of(&OtherAgent::ALL.map(OtherAgent::name)));
    let modes = [EditMode::AlwaysAsk, EditMode::AcceptEdits, EditMode::Auto, EditMode::Contained];
    let edits = section.get("edits", value::one_of(&modes)).unwrap_or_default();
    Permissions { edits, allow, deny, ask, reviewable, imported }
}

fn guarding_rules(section: &mut Section, key: &'static str) -> Vec<String> {
    let rules = section.list(key, value::rule);
    // An error would put the whole config out of use, with its other rules.
    for rule in &rules {
        if let Ok(rule) = rule.parse::<Rule>()
            && let Some(flaw) = rule.flaw()
        {
            section.warn(key, format!("has a rule that stops nothing. {flaw}"));
        } else if key == "ask" && rule.starts_with("agent(") {
            section.warn(key, format!("has {rule}, but only a deny rule can name a type"));
        }
    }
    rules
}

fn sandbox(section: &mut Section) -> SandboxConfig {
    let modes = [SandboxMode::Unreviewed, SandboxMode::Always, SandboxMode::Off];
    SandboxConfig {
        mode: section.get("mode", value::one_of(&modes)).unwrap_or_default(),
        in_container: section.get("boundary", value::one_of(&["kernel", "container"]))
            == Some("container"),
        writable: section.list("writable", value::folder),
        network: section.get("network", value::boolean).unwrap_or(false),
        domains: section.list("domains", value::domain),
        env: section.list("env", value::variable_name),
        limits: limits(section),
    }
}

fn limits(section: &mut Section) -> Limits {
    let usual = Limits::default();
    Limits {
        processes: section.get("maxProcesses", value::count(16)).unwrap_or(usual.processes),
        memory_mib: section.get("maxMemoryMiB", value::count(16)).unwrap_or(usual.memory_mib),
    }
}

fn ui(root: &mut Section) -> UiConfig {
    let theme = root.get("theme", value::text).unwrap_or("cxagent".into());
    root.section("ui", |section| UiConfig {
        theme,
        tool_output_lines: section.get("toolOutputLines", value::count(0)).unwrap_or(10),
        keys: section.get("keys", value::one_of(&[KeyBindings::Emacs, KeyBindings::Vi])),
    })
}
