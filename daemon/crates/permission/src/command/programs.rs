//! What is known about programs that do more than read.

use super::read_only::{reading, without_git_options};
use super::runners::{self, is_in};
use super::script::Part;

const SHELLS: &str = "ash bash csh dash fish ksh sh tcsh zsh";
const INTERPRETERS: &str = "Rscript bun deno julia lua node nodejs osascript perl php pwsh pypy python \
                            ruby sqlite tclsh ts-node tsx";
/// Programs that run their arguments, and builtins that evaluate them or change what later words
/// mean.
const WRAPPERS: &str = ". alias awk bunx builtin busybox bwrap chroot chrt command compgen declare doas \
    enable entr env eval ex exec fc flock gawk gdb getopts hash ionice let local ltrace mapfile mawk \
    nice nohup nsenter npx nvim parallel pipx pkexec printf read readarray readonly runuser screen \
    script set setsid shopt source stdbuf strace su sudo taskset test [ time timeout tmux trap typeset \
    unset unshare uvx valgrind vi vim wait watch xargs xdg-open";
const SENDERS: &str = "aws az curl dig docker ftp gcloud gh glab gsutil helm host http kubectl lftp mail \
    nc ncat netcat nslookup ping podman rclone rsync scp sendmail sftp socat ssh telnet twine wget";
const STOPPERS: &str = "halt kill killall pkill poweroff reboot shutdown";
const SCHEDULERS: &str = "at batch crontab launchctl systemctl systemd-run";
/// Programs whose operands are all files that they may change.
const FILE_PROGRAMS: &str = "chmod cp install ln mkdir mv rm rmdir shred tee touch truncate unlink";
/// Programs that can do anything, depending on a subcommand.
const SUITES: &str = "apt apt-get brew bundle cargo conda docker dotnet gem gh git go gradle kubectl make \
                      mvn npm pip pnpm podman poetry rustup systemctl uv yarn";

/// Variables that change no more than the form of a program's output.
const HARMLESS_VARIABLES: &str = "CI CLICOLOR COLUMNS FORCE_COLOR LANG LC_ALL NO_COLOR NODE_ENV \
    PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED RUST_BACKTRACE RUST_LOG TERM TZ";
/// Parts of the names of variables that choose which code runs, or where files go.
const RISKY_VARIABLES: &str = "BASH BROWSER EDITOR ENV GIT_ GLOBIGNORE HOME IFS LD_ OPTIONS PAGER \
                                  PATH PS4 PWD RUNNER SHELL VISUAL WRAPPER";

/// Why a command is not confined, whatever paths it names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hazard {
    RunsText,
    Sends,
    DeletesRecursively,
    RunsLater,
    Stops,
}

impl Hazard {
    pub fn phrase(self) -> &'static str {
        match self {
            Self::RunsText => "can run other text as a command",
            Self::Sends => "can send data away",
            Self::DeletesRecursively => "deletes recursively",
            Self::RunsLater => "can set up something that runs later",
            Self::Stops => "can stop other programs",
        }
    }
}

/// Finds the hazard, if any, of a command that is not read-only.
pub fn hazard(part: &Part) -> Option<Hazard> {
    let exported: &[String] = match part.argv.split_first() {
        Some((program, words)) if program == "export" => words,
        _ => &[],
    };
    if part.assignments.iter().chain(exported).any(|assignment| changes_what_runs(assignment)) {
        return Some(Hazard::RunsText);
    }
    let words = part.argv.get(1..)?;
    let has =
        |flags: &str| words.iter().any(|word| is_in(flags, word.split('=').next().unwrap_or(word)));
    let has_letter = |letters: &str| {
        let clusters = words.iter().filter_map(|word| word.strip_prefix('-'));
        clusters
            .filter(|cluster| !cluster.starts_with('-'))
            .any(|cluster| cluster.contains(|letter| letters.contains(letter)))
    };
    let hazard = match program(&part.argv) {
        "git" => return git_hazard(words),
        name if is_in(SENDERS, name) => Hazard::Sends,
        name if is_in(SCHEDULERS, name) => Hazard::RunsLater,
        name if is_in(STOPPERS, name) => Hazard::Stops,
        name if is_in(WRAPPERS, name) && reading(&part.argv).is_none() => Hazard::RunsText,
        name if is_interpreter(name) && runs_inline_code(part) => Hazard::RunsText,
        "rm" if has_letter("rR") || words.iter().any(|word| word.starts_with("--r")) => {
            Hazard::DeletesRecursively
        }
        "find" if has("-delete") => Hazard::DeletesRecursively,
        "rimraf" => Hazard::DeletesRecursively,
        "find" if has("-exec -execdir -ok -okdir") => Hazard::RunsText,
        "fd" if has("--exec --exec-batch") || has_letter("xX") => Hazard::RunsText,
        "rg" if has("--pre --hostname-bin") => Hazard::RunsText,
        "sort" if words.iter().any(|word| word.starts_with("--co")) => Hazard::RunsText,
        "tar"
            if has("--checkpoint-action --to-command --use-compress-program")
                || has_letter("FI") =>
        {
            Hazard::RunsText
        }
        "make" if has("--eval") || has_letter("E") => Hazard::RunsText,
        "sed" if reading(&without_in_place(&part.argv)).is_none() => Hazard::RunsText,
        "bundle" | "conda" | "hatch" | "pdm" | "pipenv" | "pixi" | "poetry" | "rustup" | "rye"
        | "uv"
            if has("exec run") =>
        {
            Hazard::RunsText
        }
        "npm" | "pnpm" | "yarn" if has("dlx exec x") => Hazard::RunsText,
        name if is_in(SUITES, name) && has("deploy login publish push upload") => Hazard::Sends,
        name if is_in(SUITES, name) && has("config --config") => Hazard::RunsLater,
        "pre-commit" if has("install") => Hazard::RunsLater,
        _ => return None,
    };
    Some(hazard)
}

fn git_hazard(words: &[String]) -> Option<Hazard> {
    let from_subcommand = without_git_options(words);
    let options = &words[..words.len() - from_subcommand.len()];
    let has = |starts: &str| {
        words.iter().any(|word| starts.split(' ').any(|start| word.starts_with(start)))
    };
    if options.iter().any(|option| option.starts_with("-c") || option.starts_with("--co"))
        || has("--exec")
    {
        return Some(Hazard::RunsText);
    }
    let hazard = match from_subcommand.first()?.as_str() {
        "push" | "fetch" | "pull" | "clone" | "ls-remote" | "send-email" | "send-pack"
        | "daemon" => Hazard::Sends,
        "config" | "remote" | "maintenance" | "init" => Hazard::RunsLater,
        "bisect" | "difftool" | "filter-branch" | "mergetool" | "submodule" => Hazard::RunsText,
        "rebase" if has("-x") => Hazard::RunsText,
        "grep" if has("-O --op") => Hazard::RunsText,
        "clean" => Hazard::DeletesRecursively,
        "rm" if has("-r -fr") => Hazard::DeletesRecursively,
        _ => return None,
    };
    Some(hazard)
}

/// Whether an interpreter takes its code from an argument or from stdin, and not from a file.
fn runs_inline_code(part: &Part) -> bool {
    let name = program(&part.argv);
    let inline = match name {
        _ if is_in(SHELLS, name) => "cs",
        "python" | "pypy" => "c",
        _ => "ceEpr",
    };
    for (index, word) in part.argv.iter().enumerate().skip(1) {
        match word.strip_prefix('-') {
            Some("m" | "-test" | "-check") => return false,
            Some(flag) if flag.is_empty() || flag.starts_with('-') => return true,
            Some(flags) if flags.contains(|flag| inline.contains(flag)) => return true,
            Some(_) => {}
            // After a flag, the word may be that flag's value.
            None if index > 1 && !word.contains('.') => {}
            None => {
                return word == "eval"
                    || word.starts_with("/dev/")
                    || word.starts_with('+')
                    || name == "sqlite";
            }
        }
    }
    true
}

fn without_in_place(argv: &[String]) -> Vec<String> {
    argv.iter()
        .filter(|word| !matches!(word.as_str(), "-i" | "-i.bak" | "--in-place"))
        .cloned()
        .collect()
}

/// Whether an assignment can choose which code runs, or where files go.
fn changes_what_runs(assignment: &str) -> bool {
    let name = assignment.split('=').next().unwrap_or(assignment);
    let is_name = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    let is_risky = RISKY_VARIABLES.split(' ').any(|piece| name.contains(piece));
    !is_harmless(assignment) && (!is_name || is_risky)
}

pub fn is_harmless(assignment: &str) -> bool {
    assignment
        .split_once('=')
        .is_some_and(|(name, value)| is_in(HARMLESS_VARIABLES, name) && !value.contains('/'))
}

pub fn changes_files(argv: &[String]) -> bool {
    is_in(FILE_PROGRAMS, program(argv))
}

/// Whether the argument at this index is a file that the program may change, and not a flag, a
/// flag's value or a mode.
pub fn is_changed_file(argv: &[String], index: usize) -> bool {
    let name = program(argv);
    let word = &argv[index];
    let before = &argv[index - 1];
    let is_value = match name {
        "chmod" => is_mode(word) && !argv[1..index].iter().any(|earlier| is_mode(earlier)),
        "install" => is_in("-g -m -o", before),
        "mkdir" => before == "-m",
        "shred" | "truncate" => is_in("-n -s", before),
        "touch" => is_in("-d -t", before),
        _ => false,
    };
    changes_files(argv) && !word.starts_with('-') && !is_value
}

fn is_mode(word: &str) -> bool {
    word.chars().all(|letter| "01234567ugoa+-=,rwxXst".contains(letter))
}

/// Whether a read-only command tells only about the files that it names, and nothing of their text.
pub fn shows_no_content(argv: &[String]) -> bool {
    if program(argv) == "git" {
        let subcommand = without_git_options(&argv[1..]).first();
        return subcommand.is_some_and(|name| is_in("check-ignore ls-files ls-tree status", name));
    }
    let programs = "[ cd df du file find ls readlink realpath stat test tree wc";
    is_in(programs, program(argv))
}

/// Lists the arguments and input that may be shell commands themselves.
pub fn shell_texts(part: &Part) -> Vec<&String> {
    let is_shell = |word: &String| {
        let name = program(std::slice::from_ref(word));
        is_in(SHELLS, name) || is_in("eval su trap watch", name)
    };
    match part.argv.iter().position(is_shell) {
        Some(shell) if hazard(part) == Some(Hazard::RunsText) => {
            part.argv[shell + 1..].iter().chain(&part.input).collect()
        }
        _ => Vec::new(),
    }
}

/// Lists the commands that a part amounts to, for deny rules: also without the program's folder,
/// git's options and any wrapper.
pub fn spellings(part: &Part) -> Vec<Vec<&str>> {
    /// A wrapper's own arguments are few, and a glob's matches may be many.
    const MAX_SKIPPED: usize = 32;
    let skipped = if hazard(part) == Some(Hazard::RunsText) { MAX_SKIPPED } else { 0 };
    let mut spellings =
        vec![part.assignments.iter().chain(&part.argv).map(String::as_str).collect()];
    for (index, first) in part.argv.iter().enumerate().take(skipped + 1) {
        let name = file_name(first);
        let words = &part.argv[index + 1..];
        let plain = if name == "git" { without_git_options(words) } else { words };
        for (name, words) in [(first.as_str(), words), (name, words), (name, plain)] {
            let mut spelling = vec![name];
            spelling.extend(words.iter().map(String::as_str));
            spellings.push(spelling);
        }
    }
    spellings
}

/// Says how many of a command's first words a proposed rule keeps before its `*`. `None` means that
/// the rule is for the exact command.
pub fn words_to_fix(part: &Part) -> Option<usize> {
    let name = program(&part.argv);
    if part.assignments.iter().any(|assignment| changes_what_runs(assignment)) {
        return None;
    }
    let mut tool = part.argv.as_slice();
    while let Some(started) = runners::started(program(tool), tool) {
        tool = started;
    }
    let before_tool = part.argv.len() - tool.len();
    if let Some(count) = runners::words_of_tool(program(tool), tool) {
        return Some(before_tool + count);
    }
    if before_tool > 0 {
        return None;
    }
    let is_subcommand = |word: &&String| {
        word.starts_with(|letter: char| letter.is_ascii_lowercase())
            && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_:".contains(letter))
    };
    let subcommands = part.argv.iter().skip(1).take_while(is_subcommand).count();
    let can_do_anything = is_interpreter(name) || is_in("cd export find rg rm sed sort tar", name);
    let second = part.argv.get(1).map_or("", String::as_str);
    let has_target = part.argv.get(2).is_some_and(|word| !word.starts_with('-'));
    match hazard(part) {
        None if (name, second) == ("node", "--test") => Some(2),
        None if is_in("bun deno", name) && second == "test" => Some(2),
        Some(hazard) if hazard != Hazard::Sends => None,
        // The word after `run` chooses the program, except for cargo, which runs the project's own.
        None if is_in("bun go npm pnpm yarn", name) && second == "run" => {
            if has_target && !is_interpreter(program(&part.argv[2..])) { Some(3) } else { None }
        }
        None if name == "cargo" && second.starts_with('+') && has_target => Some(3),
        _ if can_do_anything || is_in(WRAPPERS, name) => None,
        None if changes_files(&part.argv) => Some(1),
        // These take a second subcommand, as in `npm run build` and `gh pr view`.
        _ if subcommands > 1 && (name == "gh" || part.argv[1] == "run") => Some(3),
        Some(Hazard::Sends) if !is_in(SUITES, name) || is_in("docker kubectl podman", name) => None,
        _ if subcommands > 0 => Some(2),
        _ if is_in(SUITES, name) => None,
        _ => Some(1),
    }
}

/// Whether the words of a command say nothing of the code that it runs.
pub fn runs_its_input(part: &Part) -> bool {
    let is_flag = |word: &String| word.starts_with('-');
    is_interpreter(program(&part.argv))
        && (part.input.is_some() || part.argv[1..].iter().all(is_flag) || part.argv[1] == "-")
}

fn is_interpreter(name: &str) -> bool {
    is_in(SHELLS, name) || is_in(INTERPRETERS, name)
}

/// Gives the program's name, without its folder and version: `python` for `/usr/bin/python3.13`.
fn program(argv: &[String]) -> &str {
    let name = argv.first().map_or("", |first| file_name(first));
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    if stem.is_empty() { name } else { stem }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
