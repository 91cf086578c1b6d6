//! Case tables for the gate. No command in them is run.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::Arc;

use cxagent_protocol::{EditMode, OnAsk, SandboxMode, Variables};
use futures_util::FutureExt;
use tempfile::TempDir;

use super::{Request, Verdict, ask_rules, command, judge, total_denial};
use crate::access::{Access, Grant};
use crate::boundary::Boundary;
use crate::command::{Command, Script};
use crate::path::real_path;
use crate::policy::Policy;
use crate::rule::Rule;

/// The folders `work`, `outside`, `home` and `config`.
struct World {
    root: PathBuf,
    _folder: TempDir,
}

impl World {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let files = "work/.git/HEAD work/README.md work/src/main.rs work/src/lib.rs work/sub/.hidden \
                     work/private.txt outside/secret home/x config/config.json";
        for file in files.split(' ').map(|file| root.join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "text").unwrap();
        }
        symlink("../outside", root.join("work/out")).unwrap();
        symlink("../../outside/new", root.join("work/sub/dangling")).unwrap();
        symlink("../private.txt", root.join("work/sub/alias")).unwrap();
        Self { root, _folder: folder }
    }

    fn with_secrets() -> Self {
        let world = Self::new();
        for file in ["work/sub/.env", "work/.env.example", "work/settings.conf"] {
            fs::write(world.root.join(file), "text").unwrap();
        }
        symlink("settings.conf", world.root.join("work/.env")).unwrap();
        world
    }

    /// The default policy of a trusted folder, with settings such as `auto; allow RULE`.
    fn policy(&self, settings: &str) -> Policy {
        let mut policy = Policy {
            cwd: self.root.join("work"),
            trusted: true,
            has_sandbox: true,
            has_namespaces: true,
            config_dir: self.root.join("config"),
            state_dir: self.root.join("config/state"),
            socket: self.root.join("socket"),
            also_private: Vec::new(),
            output_dir: self.root.join("config/state/outputs"),
            ..Policy::default()
        };
        for setting in settings.split_terminator("; ") {
            match setting.split_once(' ').unwrap_or((setting, "")) {
                ("untrusted", _) => policy.trusted = false,
                ("always-ask", _) => policy.edits = EditMode::AlwaysAsk,
                ("auto", _) => policy.edits = EditMode::Auto,
                ("yes", _) => policy.on_ask = OnAsk::Allow,
                ("no", _) => policy.on_ask = OnAsk::Deny,
                ("sandbox", "always") => policy.sandbox_mode = SandboxMode::Always,
                ("sandbox", "off") => policy.sandbox_mode = SandboxMode::Off,
                ("sandbox", "missing") => policy.has_sandbox = false,
                ("namespaces", "missing") => policy.has_namespaces = false,
                ("read-only", _) => policy.read_only = true,
                ("plan", file) => policy.plan = Some(policy.cwd.join(file)),
                ("network", _) => policy.network = true,
                ("writable", folder) => policy.writable.push(folder.into()),
                ("allow", rule) => policy.allow.push(rule.parse().unwrap()),
                ("deny", rule) => policy.deny.push(rule.parse().unwrap()),
                ("ask", rule) => policy.ask.push(rule.parse().unwrap()),
                ("review", rule) => policy.reviewable.push(rule.parse().unwrap()),
                _ => panic!("unknown setting: {setting}"),
            }
        }
        policy
    }

    /// Judges a call such as `read_file a.txt`, `$ ls` or, with `outside_sandbox`, `! ls`.
    fn judge(&self, settings: &str, call: &str) -> Verdict {
        let policy = self.policy(settings);
        let (tool, argument) = call.split_once(' ').unwrap_or((call, ""));
        let path = || real_path(&policy.cwd.join(argument)).unwrap();
        let access = match tool {
            "$" | "!" => return self.judge_command(policy, argument, tool == "!"),
            "read_file" | "grep" | "glob" => {
                Access::Read { path: path(), shows_content: tool != "glob" }
            }
            "write_file" | "replace_in_file" => {
                Access::Write { paths: vec![path()], shows_content: tool != "write_file" }
            }
            "web_fetch" | "http_request" => {
                Access::Web { url: argument.parse().unwrap(), read_only: tool == "web_fetch" }
            }
            "http_get" => {
                let access = Access::Web { url: argument.parse().unwrap(), read_only: true };
                let env = Variables::new().into();
                return judge(policy, "http_request", &access, &env).now_or_never().unwrap();
            }
            "docs_query" => Access::External,
            _ => Access::Free,
        };
        judge(policy, tool, &access, &Variables::new().into()).now_or_never().unwrap()
    }

    /// A test binary can't be its own helper, so the parser runs in this process.
    /// It takes the steps of `judge` itself, since a unit test has no helper process to parse with.
    fn judge_command(&self, mut policy: Policy, line: &str, outside_sandbox: bool) -> Verdict {
        if !policy.ask.is_empty() {
            let (boundary, command) =
                self.analyse(Policy { deny: policy.ask.clone(), ..policy.clone() }, line);
            let access =
                Access::Command { line: line.into(), dir: policy.cwd.clone(), outside_sandbox };
            let total = total_denial(&boundary.policy, "run_shell", &access).cloned();
            let rule = total.or_else(|| ask_rules::for_command(&boundary, &command));
            policy.must_ask = rule.map(|rule| rule.to_string());
        }
        let (boundary, command) = self.analyse(policy, line);
        command::decide(&boundary, &command, outside_sandbox)
    }

    fn analyse(&self, policy: Policy, line: &str) -> (Arc<Boundary>, Command) {
        let home = Variables::from([("HOME".into(), self.root.join("home").display().to_string())]);
        let boundary = Arc::new(Boundary::new(policy).unwrap());
        let cwd = &boundary.policy.cwd;
        let script = Script::parse(&line.replace('⏎', "\n"), cwd, &home);
        let mut command = Command::new(script.clone(), cwd, &boundary);
        let env = Variables::new().into();
        let foreseen = Command::foresee(&script, cwd, &env, &boundary);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        command.foreseen = runtime.block_on(foreseen).unwrap();
        (boundary, command)
    }

    fn ask(&self, settings: &str, call: &str) -> Request {
        match self.judge(settings, call) {
            Verdict::Ask(request) => request,
            other => panic!("{call}: {}", outline(&other)),
        }
    }

    fn grant(&self, settings: &str, call: &str) -> Grant {
        match self.judge(settings, call) {
            Verdict::Allowed(grant) | Verdict::Review { if_allowed: Some(grant), .. } => grant,
            Verdict::Ask(request) => request.grant,
            other => panic!("{call}: {}", outline(&other)),
        }
    }
}

/// A review that can only deny is a `veto`.
fn outline(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Allowed(grant) => format!("{:?}", grant.by).to_lowercase(),
        Verdict::Refused(_) => "refused".into(),
        Verdict::Unattended(_) => "unattended".into(),
        Verdict::Ask(_) => "ask".into(),
        Verdict::Review { if_allowed, otherwise } => {
            format!("{}, {}", if_allowed.as_ref().map_or("veto", |_| "review"), outline(otherwise))
        }
    }
}

/// The rows of a table that are no comments, split at runs of two spaces or more.
fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    let rows = table.lines().filter(|row| !row.is_empty() && !row.starts_with('#'));
    rows.map(|row| row.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect())
}

#[test]
fn calls_get_their_verdicts() {
    assert_verdicts(&World::new(), include_str!("verdicts.txt"));
}

#[test]
fn secret_files_need_an_approval() {
    assert_verdicts(&World::with_secrets(), include_str!("secrets.txt"));
}

#[test]
fn needless_asks_are_spared_and_no_others() {
    let world = World::with_secrets();
    for file in ["work/odd/a ../outside/secret", "work/tools/.claude/x", "work/docs/a.md"] {
        let file = world.root.join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "text").unwrap();
    }
    assert_verdicts(&world, include_str!("spared.txt"));
}

#[test]
fn an_ask_lists_real_paths_only() {
    let world = World::new();
    for (call, names) in [
        ("$ python3 -c 'import json; json.dumps(1)'", ""),
        ("$ python3 -c 'print(1/2)' README.md", "README.md"),
        ("$ git commit -m 'Fix a.b in src/gone.rs'", ""),
        ("$ pip install requests==2.32.0 https://example.com/a.whl", ""),
        ("$ pytest src/lib.rs::test_a > log", "src/lib.rs log"),
        ("$ cat README.md HEAD~1 && make", "README.md"),
        ("$ chmod -R 755 src", "src"),
        ("$ mkdir -m 700 new", "new"),
    ] {
        let work = world.root.join("work");
        let paths: Vec<_> = names.split_whitespace().map(|name| work.join(name)).collect();
        assert_eq!(world.ask("", call).paths, paths, "{call}");
    }
}

fn assert_verdicts(world: &World, table: &str) {
    let mut wrong = Vec::new();
    for row in rows(table) {
        let verdict = outline(&world.judge(row.get(2).unwrap_or(&""), row[1]));
        if verdict != row[0] {
            wrong.push(format!("{row:?} gave {verdict}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn commands_fall_in_their_classes() {
    let world = World::new();
    let mut wrong = Vec::new();
    let mut count = 0;
    let mut everyday = 0;
    for section in include_str!("commands.txt").split("\n\n[").skip(1) {
        let (heading, lines) = section.split_once('\n').unwrap();
        let (class, kind) = heading.split_once("] ").unwrap();
        // Under the default settings, and in `auto` with `--yes`, which tells all classes apart.
        let expected = match class {
            "read-only" => ["boundary", "boundary"],
            "confined" => ["ask", "review, policy"],
            "unbounded" => ["ask", "veto, policy"],
            "protected" => ["ask", "policy"],
            "private" => ["ask", "unattended"],
            _ => panic!("unknown class: {class}"),
        };
        for line in lines.lines() {
            let judge = |settings| outline(&world.judge(settings, &format!("$ {line}")));
            let verdicts = ["", "auto; yes"].map(judge);
            if verdicts != expected {
                wrong.push(format!("{line} is {class}, but gave {verdicts:?}"));
            }
            count += 1;
            everyday += usize::from(kind == "everyday");
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(count >= 200 && everyday * 2 >= count, "{everyday} of {count} are everyday ones");
}

#[test]
fn always_proposes_rules_that_pass_the_call_and_little_else() {
    let world = World::new();
    for (call, proposed) in [
        ("$ git status -s", "run_shell(git status *)"),
        ("$ cargo test --lib", "run_shell(cargo test *)"),
        ("$ npm run build", "run_shell(npm run build *)"),
        ("$ pytest -x", "run_shell(pytest *)"),
        ("$ cargo fmt && cargo test", "run_shell(cargo fmt *); run_shell(cargo test *)"),
        ("$ cargo test > log", "run_shell(cargo test *); write_file(log)"),
        ("$ CC=clang make all", "run_shell(CC=clang make all *)"),
        ("$ cat README.md", "run_shell(cat README.md)"),
        ("$ python3 a.py", "run_shell(python3 a.py)"),
        ("$ sh -c 'ls *'", "run_shell(sh -c 'ls *')"),
        ("$ env make", "run_shell(env make)"),
        ("$ rm -r sub", "run_shell(rm -r sub)"),
        ("$ curl example.com", "run_shell(curl example.com)"),
        ("$ python -m pytest -q", "run_shell(python -m pytest *)"),
        ("$ uv run pytest x", "run_shell(uv run pytest *)"),
        ("$ uv run --frozen python3 -m mypy a", "run_shell(uv run --frozen python3 -m mypy *)"),
        ("$ npx vitest", "run_shell(npx vitest *)"),
        ("$ npx -y playwright test a", "run_shell(npx -y playwright test *)"),
        ("$ pnpm exec tsc --noEmit", "run_shell(pnpm exec tsc *)"),
        ("$ poetry run ruff check .", "run_shell(poetry run ruff check *)"),
        ("$ bunx jest a", "run_shell(bunx jest *)"),
        ("$ bun test a", "run_shell(bun test *)"),
        ("$ pytest tests", "run_shell(pytest *)"),
        ("$ cargo +nightly test a", "run_shell(cargo +nightly test *)"),
        ("$ go run ./cmd -v", "run_shell(go run ./cmd *)"),
        ("$ npm run --silent a", "run_shell(npm run --silent a)"),
        ("$ npm exec vitest", "run_shell(npm exec vitest)"),
        ("$ npx cross-env jest", "run_shell(npx cross-env jest)"),
        ("$ pdm run python -c 1", "run_shell(pdm run python -c 1)"),
        ("$ uv run --with pytest sh", "run_shell(uv run --with pytest sh)"),
        ("$ uv run --project pytest sh", "run_shell(uv run --project pytest sh)"),
        ("$ python -m timeit 1", "run_shell(python -m timeit 1)"),
        ("$ echo ls | sh", ""),
        ("$ make $TARGET", ""),
        ("$ touch .git/x", ""),
        ("! make", ""),
        ("replace_in_file src/[id].ts", r"write_file(src/\[id].ts)"),
        ("write_file .vscode/a", ""),
        ("web_fetch https://docs.rs:443/a?b", "web_fetch(https://docs.rs)"),
        ("docs_query", "docs_query"),
    ] {
        let rules: Vec<_> =
            world.ask("untrusted", call).rules.iter().map(Rule::to_string).collect();
        assert_eq!(rules.join("; "), proposed, "{call}");
        if !rules.is_empty() {
            let settings = format!("untrusted; allow {}", rules.join("; allow "));
            assert_eq!(outline(&world.judge(&settings, call)), "rule", "{call}");
        }
    }
}

#[test]
fn an_ask_says_why() {
    let world = World::new();
    for (settings, call, reason) in [
        ("", "$ ls && cargo test", "`cargo test` is not known to be read-only."),
        ("", "$ ls > m", "writes to"),
        ("", "$ ls &", "leaves something running"),
        ("", "$ cat $HOME/x", "uses a variable"),
        ("", "$ cat 'x", "can't be parsed"),
        ("", "$ git push", "`git push` can send data away."),
        ("", "$ cat out/secret", "outside/secret, which is outside the working directory"),
        ("", "write_file .git/config", "under .git"),
        ("", "! make", "outside the sandbox"),
        ("untrusted", "$ ls", "not trusted"),
        ("always-ask", "write_file a", "always-ask"),
        ("deny read_file(.hidden)", "$ grep -r a .", "sub/.hidden"),
        ("", "$ cat .env", ".env, which usually holds secrets"),
    ] {
        let given = world.ask(settings, call).reason;
        assert!(given.contains(reason), "{call}: {given}");
    }
    assert_eq!(world.ask("", "write_file out/new").paths, [world.root.join("outside/new")]);
}

#[test]
fn the_sandbox_follows_the_mode_and_who_approved() {
    let world = World::new();
    for (settings, call, writable) in [
        ("", "$ ls", Some("")),
        ("auto", "$ make", Some("work")),
        ("auto; writable ../outside; writable ../config/state", "$ make", Some("work outside")),
        ("", "$ make", None),
        ("yes", "$ make", None),
        ("allow run_shell(make)", "$ make", None),
        ("sandbox always", "$ make", Some("work")),
        ("sandbox always; yes", "$ make", Some("work")),
        ("sandbox always; allow run_shell", "$ make", Some("work")),
        ("read-only; untrusted; yes", "$ ls", Some("")),
        ("sandbox always", "! make", None),
        ("sandbox off", "$ ls", None),
        ("sandbox missing", "$ ls", None),
    ] {
        let folders =
            |names: &str| names.split_whitespace().map(|name| world.root.join(name)).collect();
        let sandbox = world.grant(settings, call).sandbox;
        assert_eq!(
            sandbox.map(|sandbox| sandbox.writable),
            writable.map(folders),
            "{settings}: {call}"
        );
    }
    let has_network = |call| world.grant("auto; network", call).sandbox.unwrap().network;
    assert_eq!(["$ make", "$ ls"].map(has_network), [true, false]);
}

#[test]
fn a_worktree_can_write_its_repository_only_if_that_knows_it() {
    let world = World::new();
    let worktree = world.root.join("home");
    let record = world.root.join("work/.git/worktrees/a");
    fs::create_dir_all(&record).unwrap();
    fs::write(worktree.join(".git"), format!("gitdir: {}\n", record.display())).unwrap();
    let writable = || {
        let policy = Policy { cwd: worktree.clone(), ..world.policy("") };
        Boundary::new(policy).unwrap().sandbox(false).writable
    };
    assert_eq!(writable(), [worktree.as_path()]);
    fs::write(record.join("gitdir"), format!("{}/.git\n", worktree.display())).unwrap();
    assert_eq!(writable(), [worktree.clone(), world.root.join("work/.git")]);
}

#[test]
fn a_search_leaves_out_denied_and_private_files() {
    let world = World::new();
    let hides = world.grant("deny read_file(.env)", "grep ..").hides;
    let files = ["work/README.md", "work/sub/.env", "config/config.json"];
    assert_eq!(files.map(|file| hides(&world.root.join(file))), [false, true, true]);
}
