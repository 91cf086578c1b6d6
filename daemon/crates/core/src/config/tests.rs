//! Case tables for reading the file, and the checks that keep the sample and the manual complete.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use cxagent_protocol::paths::Paths;
use cxagent_protocol::{UiConfig, Variables};
use cxagent_provider::{
    Concurrency, Pricing, ProviderConfig, ProviderKind, ReasoningSetting, Template,
};
use serde_json::{Value, json};

use super::directories::secure_directories;
use super::file::ConfigFile;
use super::keys::parse;
use super::model::{Config, Permissions, SandboxConfig};
use super::{section, syntax};

const SECRET: &str = "sk-live-0123456789abcdefghij";

/// A good file with these top-level keys added.
fn with_root(keys: &str) -> String {
    format!(r#"{{"providers": {{"a": {{"kind": "mock"}}}}, {keys}}}"#)
}

/// A good file with these keys added to the instance `a`.
fn with_provider(keys: &str) -> String {
    format!(r#"{{"providers": {{"a": {{"kind": "mock", {keys}}}}}}}"#)
}

#[track_caller]
fn good(text: &str) -> Config {
    let (config, findings) = parse(text);
    assert_eq!((findings.errors, findings.warnings), (vec![], vec![]), "{text}");
    config.unwrap()
}

fn project_file(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..").join(name)).unwrap()
}

#[test]
fn the_sample_and_the_manual_have_every_key() {
    let sample = project_file("config.sample.json");
    let (_, mut findings) = parse(&sample);
    let root = Value::from(syntax::read(&sample, &mut findings).unwrap());
    let for_any_instance = |path: &String| match path.splitn(3, '.').collect::<Vec<_>>()[..] {
        ["providers" | "agents" | "mcp", _, key] => key.to_owned(),
        _ => path.clone(),
    };
    let is_shown = |path: &&String| root.pointer(&format!("/{}", path.replace('.', "/"))).is_some();
    let known: BTreeSet<_> = findings.known.iter().map(for_any_instance).collect();
    let shown: BTreeSet<_> = findings.known.iter().filter(is_shown).map(for_any_instance).collect();
    let unshown: Vec<_> = known.difference(&shown).collect();
    assert!(unshown.is_empty(), "add these keys to config.sample.json: {unshown:?}");

    let manual = ["docs/configuration.md", "docs/mcp.md"].map(project_file).concat();
    for key in known {
        assert!(manual.contains(&format!("`{key}")), "add `{key}` to docs/configuration.md");
    }
}

#[test]
fn the_sample_shows_the_real_defaults() {
    let sample = good(&project_file("config.sample.json"));
    let providers = Default::default();
    let rest = Config { providers, default_provider: None, classifier: None, ..sample };
    let rest = Config { agents: Config::default().agents, mcp: Default::default(), ..rest };
    assert_eq!(rest, Config::default());
}

#[test]
fn each_key_reaches_its_field() {
    let config = good(&with_root(
        r#""orchestrator": {"maxTurns": 0, "contextCompressThreshold": 9000.0},
           "permissions": {"allow": ["grep"], "deny": ["read_file(.env)"], "reviewable": ["glob"]},
           "sandbox": {"mode": "always", "writable": ["/cache"], "domains": ["A.test"], "network": true},
           "llmAgent": {"tools": [" -grep"]},
           "notify": ["beep", 3], "shell": {"timeoutSeconds": 0.5}, "debug": {"dumpRequests": true},
           "sessions": {"retentionDays": 0.5, "idleUnloadSeconds": 0.25, "mcpIdleSeconds": 2},
           "theme": "Ocean", "ui": {"toolOutputLines": 4}, "classifier": "a""#,
    ));
    let expected = Config {
        providers: config.providers.clone(),
        default_provider: None,
        classifier: Some("a".into()),
        max_turns: 0,
        compress_threshold: Some(9000),
        max_wait: Duration::from_secs(900),
        cost_per_day: None,
        tools: Some(vec!["-grep".into()]),
        agents: Config::default().agents,
        hooks: Default::default(),
        worktree_setup: None,
        permissions: Permissions {
            allow: vec!["grep".into()],
            deny: vec!["read_file(.env)".into()],
            reviewable: vec!["glob".into()],
            ..Permissions::default()
        },
        sandbox: SandboxConfig {
            limits: Default::default(),
            in_container: false,
            mode: cxagent_protocol::SandboxMode::Always,
            writable: vec!["/cache".into()],
            domains: vec!["a.test".parse().unwrap()],
            network: true,
            env: Vec::new(),
        },
        skills: Config::default().skills,
        notify: Some(vec!["beep".into(), "3".into()]),
        shell_timeout: Duration::from_millis(500),
        retention: Some(Duration::from_hours(12)),
        idle_unload: Duration::from_millis(250),
        experimental: vec![],
        ui: UiConfig { theme: "Ocean".into(), tool_output_lines: 4, keys: None },
        dump_requests: true,
        mcp: Default::default(),
        mcp_idle: Duration::from_secs(2),
    };
    assert_eq!(config, expected);
}

#[test]
fn each_key_of_an_instance_reaches_its_field() {
    let config = good(&with_provider(
        r#""model": "m", "baseUrl": "${URL}", "apiKey": " ${A}.${B}\n", "headers": {"X-Team": "t"},
           "contextWindow": 8192, "maxConcurrentAgents": 2, "command": ["serve"], "env": {"N": 1},
           "maxOutputTokens": 100, "reasoning": 2048, "extraBody": {"//": 1, "top": {"// k": 2}},
           "idleTimeoutMs": 1500, "pricing": {"input": 1, "output": 2, "cacheWrite": 0.5}"#,
    ));
    let expected = ProviderConfig {
        name: "a".into(),
        origin: Default::default(),
        kind: ProviderKind::Mock,
        model: "m".into(),
        base_url: Some(Template("${URL}".into())),
        api_key: Some(Template("${A}.${B}".into())),
        api_key_command: None,
        auth: None,
        headers: vec![("X-Team".into(), Template("t".into()))],
        context_window: Some(8192),
        profile: None,
        concurrency: Concurrency::Limit(2),
        command: Some(vec!["serve".into()]),
        env: [("N".into(), "1".into())].into(),
        max_output_tokens: Some(100),
        reasoning: Some(ReasoningSetting::Budget(2048)),
        cache_ttl: None,
        extra_body: [("top".into(), json!({}))].into_iter().collect(),
        idle_timeout: Some(Duration::from_millis(1500)),
        pricing: Some(Pricing {
            input: 1.,
            output: 2.,
            cached_input: None,
            cache_write: Some(0.5),
            ..Pricing::default()
        }),
        fallback: Vec::new(),
    };
    assert_eq!(*config.providers["a"], expected);
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean = good(r#"{"providers": {"a": {"kind": "ollama", "model": "m"}}}"#);
    for text in [
        "\u{feff}{\r\n\"providers\": {\"a\": {\"kind\": \"ollama\",\r\n\"model\": \"m\"}}}\r\n",
        "// Mine.\n{providers: {a: {kind: 'ollama', /* Small. */ model: 'm',},},}",
        r#"{"//": 1, "//": 2, "providers": {"// b": {}, "a": {"kind": "ollama", "model": "m"}}}"#,
        r#"{"sandbox": null, "providers": {"a": {"kind": "ollama", "model": "m", "apiKey": null}}}"#,
    ] {
        let decoded = super::DecodedText::new(text.into());
        assert_eq!(good(&decoded.text), clean, "{text}");
    }
}

#[test]
fn a_wrong_value_is_an_error_with_its_path_and_the_choices() {
    let cases = [
        ("".into(), "providers must hold at least one instance"),
        ("[]".into(), "the file must hold one object"),
        ("{\n  \"a\": 1\n  \"b\": 2\n}".into(), "line 2, column 9: Expected comma"),
        ("[".repeat(100_000), "Maximum nesting depth"),
        (
            r#"{"providers": {"a": {}}}"#.into(),
            r#"providers.a.kind is missing; it must be one of ""#,
        ),
        (r#"{"providers": {"a": {"kind": "olama"}}}"#.into(), r#""ollama", "mock", not "olama""#),
        (r#"{"providers": {"a": {"kind": "openai"}}}"#.into(), "providers.a.model is missing"),
        (
            r#"{"providers": {"a": {"kind": "openai-compatible"}}}"#.into(),
            "providers.a.baseUrl is missing",
        ),
        (with_provider(r#""contextWindow": "8192""#), "1 or more, without quotes"),
        (with_provider(r#""contextWindow": 8.192"#), "contextWindow must be a whole number"),
        (with_provider(r#""contextWindow": 1e30"#), "contextWindow must be at most"),
        (with_provider(r#""maxConcurrentAgents": -1"#), r#"must be "auto", or a whole number"#),
        (with_provider(r#""baseUrl": "localhost:8080""#), "baseUrl must be an http://"),
        (with_provider(r#""apiKey": "$KEY""#), "apiKey must name a variable as ${NAME}"),
        (with_provider(r#""apiKey": "${KEY""#), "apiKey must name a variable as ${NAME}"),
        (with_provider(r#""headers": {"a b": "c"}"#), "headers.a b is not a header's name"),
        (with_provider(r#""headers": {"a": "b\r\nc: d"}"#), "headers.a must be one line"),
        (with_provider(r#""command": "ollama serve""#), "command must be a list of a program"),
        (with_provider(r#""reasoning": "lots""#), r#""max", not "lots"; or true, false"#),
        (with_provider(r#""pricing": {"input": 1}"#), "providers.a.pricing.output is missing"),
        (with_root(r#""defaultProvider": "b""#), r#"defaultProvider must be one of "a", not "b""#),
        (with_root(r#""sandbox": {"mode": "on"}"#), r#""unreviewed", "always", "off", not "on""#),
        (with_root(r#""sandbox": {"domains": ["*"]}"#), "domains[0] is not valid: the setting for"),
        (with_root(r#""sandbox": {"writable": ["/a", "b"]}"#), "writable[1] must be an absolute"),
        (with_root(r#""shell": {"timeoutSeconds": 0}"#), "must be a number above 0"),
        (with_root(r#""mcp": {"a": {}}"#), "mcp.a.command is missing; give it, or url"),
        (with_root(r#""mcp": {"a": {"command": ["a"], "url": "${A}"}}"#), "a.url can't go with"),
        (with_root(r#""mcp": {"a": {"command": ["${A-b}"]}}"#), "must name a variable as ${NAME}"),
        (with_root(r#""shell": 5"#), "shell must be an object"),
        (with_root(r#""permissions": {"deny": "grep"}"#), "permissions.deny must be a list"),
        (with_root(r#""permissions": {"deny": ["grep("]}"#), "permissions.deny[0] is not valid"),
        (
            with_root(r#""permissions": {"deny": [], "deny": []}"#),
            "permissions.deny is there twice",
        ),
    ];
    for (text, expected) in cases {
        let (config, section::Findings { errors, .. }) = parse(&text);
        assert!(errors.len() == 1 && errors[0].contains(expected), "{expected}: {errors:?}");
        assert_eq!(config, None);
    }
}

#[test]
fn an_unknown_key_is_a_warning_with_the_likely_spelling() {
    let cases = [
        (with_provider(r#""contextWindwo": 1"#), "did you mean providers.a.contextWindow?"),
        (with_provider(r#""base_url": 1"#), "did you mean providers.a.baseUrl?"),
        (with_provider(r#""url": 1"#), "did you mean providers.a.baseUrl?"),
        (
            with_root(r#""mcp": {"a": {"command": ["a"], "headers": {}}}"#),
            "mcp.a.headers is ignored, because the server has no url",
        ),
        (with_root(r#""mcp_list": {}"#), "did you mean mcp?"),
        (with_root(r#""maxTurns": 1"#), "did you mean orchestrator.maxTurns?"),
        (with_root(r#""permissions": {"denny": []}"#), "did you mean permissions.deny?"),
        (with_root(r#""debug.dumpRequests": true"#), "as one object inside another"),
        (with_root(r#""\u001b[2J": 1"#), r"\u{1b}[2J is not a known key and is ignored"),
        (with_provider(r#""apiKey": "k", "apiKeyCommand": ["k"]"#), "apiKeyCommand is set"),
    ];
    for (text, expected) in cases {
        let (config, section::Findings { warnings, .. }) = parse(&text);
        assert!(warnings.len() == 1 && warnings[0].ends_with(expected), "{expected}: {warnings:?}");
        assert!(config.is_some());
    }
}

#[test]
fn all_problems_come_together() {
    let text = with_root(r#""notify": 1, "sandbox": {"mode": 2, "network": 3}, "x": 4, "y": 5"#);
    let (_, findings) = parse(&text);
    assert_eq!((findings.errors.len(), findings.warnings.len()), (3, 2), "{findings:?}");
}

#[test]
fn no_message_shows_a_secret() {
    let (_, findings) = parse(&with_provider(r#""model": "m""#));
    let keys = findings.known.iter().filter_map(|path| path.strip_prefix("providers.a."));
    for key in keys.chain(["unknown"]) {
        for form in ["@", r#""@"#, r#""@""#, r#"["@"]"#, r#"{"a": "@\n@"}"#, r#""${@}""#] {
            let text = with_provider(&format!("\"{key}\": {}", form.replace('@', SECRET)));
            let (_, findings) = parse(&text.replacen(r#""kind": "mock", "kind""#, r#""kind""#, 1));
            assert!(!format!("{findings:?}").contains("sk-live"), "{findings:?}");
        }
    }
}

#[test]
fn variables_are_replaced_once() {
    let env = Variables::from([("A".into(), "${B}".into()), ("B".into(), "2".into())]).into();
    assert_eq!(Template("x${A}$y${B}".into()).expand(&env), Ok("x${B}$y2".into()));
    assert_eq!(Template("${A}${CXAGENT_UNSET}".into()).expand(&env), Err("CXAGENT_UNSET"));
    let defaults = Template("${B:-x} ${CXAGENT_UNSET:-a:-b} ${CXAGENT_UNSET:-}.".into());
    assert_eq!(defaults.expand(&env), Ok("2 a:-b .".into()));
}

fn temporary_config() -> (tempfile::TempDir, Paths, ConfigFile) {
    let folder = tempfile::tempdir().unwrap();
    let paths = Paths::resolve(Some(folder.path()), None).unwrap();
    let file = ConfigFile::new(&paths);
    (folder, paths, file)
}

#[test]
fn only_a_good_edit_replaces_the_config() {
    let (_folder, paths, file) = temporary_config();
    let steps = |steps: u32| with_root(&format!(r#""orchestrator": {{"maxTurns": {steps}}}"#));
    let save = |bytes: &[u8]| {
        fs::write(paths.config_file(), bytes).unwrap();
        file.current()
    };
    assert!(file.current().provider(None).unwrap_err().to_string().contains("run `cxagent setup`"));
    assert!(save(b"{").provider(None).unwrap_err().to_string().contains("line 1, column 1"));
    assert_eq!(save(steps(1).as_bytes()).config.max_turns, 1);
    assert_eq!(save(steps(2).as_bytes()).config.max_turns, 2);
    assert!(Arc::ptr_eq(&file.current(), &file.current()));

    let too_large = vec![b' '; 2 << 20];
    for (bytes, error) in [(&b""[..], "providers"), (b"// Caf\xe9", "UTF-8"), (&too_large, "MiB")] {
        let snapshot = save(bytes);
        assert!(snapshot.errors[0].contains(error), "{snapshot:?}");
        assert_eq!((snapshot.config.max_turns, snapshot.usable), (2, true));
    }
    fs::remove_file(paths.config_file()).unwrap();
    assert_eq!((file.current().config.max_turns, file.current().errors.len()), (2, 1));
    assert_eq!(save(steps(3).as_bytes()).errors, [""; 0]);
}

#[test]
fn a_provider_is_chosen_by_name_or_unique_prefix() {
    let (_folder, paths, file) = temporary_config();
    let instance = json!({"kind": "ollama", "model": "m"});
    let providers = json!({"local": instance, "local-big": instance, "mockingbird": instance});
    fs::write(paths.config_file(), json!({"providers": providers}).to_string()).unwrap();
    let snapshot = file.current();
    let choose = |name: Option<&str>| {
        let chosen = name.map_or(snapshot.provider(None), |name| snapshot.provider_by_prefix(name));
        chosen.map(|provider| provider.name.clone())
    };
    for (name, chosen) in [
        ("local", "local"),
        ("local-", "local-big"),
        ("mock", "mock"),
        ("local/a/b:c", "local/a/b:c"),
        ("local-/m", "local-big/m"),
        ("http://127.0.0.1:1/v1#a/b", "http://127.0.0.1:1/v1#a/b"),
    ] {
        assert_eq!(choose(Some(name)).unwrap(), chosen);
    }
    for (name, error) in [
        (Some("lo"), "any of local, local-big;"),
        (Some("x"), "choose one of local, local-big, mockingbird"),
        (Some("x/m"), "choose one of local, local-big, mockingbird"),
        (Some("local/"), "a model's name"),
        (Some("local/${HOME}"), "a model's name"),
        (Some("http://me:hush@127.0.0.1:1#m"), "put the key in CXAGENT_API_KEY"),
        (Some("file:///etc#m"), "must be an http://"),
        (None, "set defaultProvider"),
    ] {
        assert!(choose(name).unwrap_err().to_string().contains(error), "{:?}", choose(name));
    }
}

#[test]
fn directories_and_private_files_get_their_modes() {
    let (_folder, paths, _) = temporary_config();
    let database = paths.state_dir.join("cxagent.db");
    let logs = paths.state_dir.join("logs");
    let script = paths.config_dir.join("notify.sh");
    fs::create_dir_all(&logs).unwrap();
    for file in [&paths.config_file(), &database, &script] {
        fs::write(file, "").unwrap();
    }
    let expected = [
        (&paths.config_dir, 0o700),
        (&paths.state_dir, 0o700),
        (&paths.config_file(), 0o600),
        (&database, 0o600),
        (&logs, 0o755),
        (&script, 0o755),
    ];
    for (path, _) in expected {
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    assert_eq!(secure_directories(&paths).unwrap(), [""; 0]);
    for (path, mode) in expected {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, mode, "{path:?}");
    }
}
