//! Works out the arguments that `xargs`, `find -exec` and `$(…)` would hand to a program, so that
//! the command can be judged as if it had named them.
//!
//! The result counts only if all of it reads, and only in the read-only sandbox.

use std::path::Path;

use cxagent_os::Env;

use super::read_only::{find_roots, is_find_test, reading};
use super::runners::is_in;
use super::script::{Feed, Part, Script, Way};
use super::step::Step;
use super::{found, search};
use crate::boundary::{Boundary, Place};
use crate::path::real_path;

/// Programs that do no more with some of a list of files than with all of it.
const READERS: &str = "basename cat dirname du echo egrep fgrep file grep head ls md5sum rg \
                       sha256sum stat tail wc";
/// Listings of programs that are too large to be called read-only without a sandbox.
const LISTINGS: [&str; 12] = [
    "gem list",
    "go version",
    "npm list",
    "npm ls",
    "pip --version",
    "pip check",
    "pip freeze",
    "pip list",
    "pip show",
    "pip3 freeze",
    "pip3 list",
    "pip3 show",
];
const LISTING_FLAGS: &str = "--all --depth=0 --depth=1 --format=freeze --format=json --json";

struct Foresight<'a> {
    env: &'a Env,
    boundary: &'a Boundary,
}

/// What a command prints.
struct Output {
    /// Its lines, or the pieces between its NULs.
    items: Vec<String>,
    has_nuls: bool,
    /// If not, the command may print only some of the items.
    is_exact: bool,
}

/// Gives the script with all its arguments in place, if it lacks any and they can be known.
pub async fn foresee(script: &Script, env: &Env, boundary: &Boundary) -> Option<Script> {
    let is_open =
        |part: &Part| !part.feeds.is_empty() || exec_index(part).is_some() || is_listing(part);
    if script.unclear.is_some() || !(script.substitutes || script.parts.iter().any(is_open)) {
        return None;
    }
    let foresight = Foresight { env, boundary };
    let mut foreseen = Script { parts: Vec::new(), substitutes: false, ..script.clone() };
    for part in &script.parts {
        if is_open(part) {
            foreseen.parts.extend(foresight.fill(part).await?);
        } else {
            foreseen.parts.push(part.clone());
        }
    }
    Some(foreseen)
}

impl Foresight<'_> {
    /// Gives the parts that together do all that this one could.
    async fn fill(&self, part: &Part) -> Option<Vec<Part>> {
        let with =
            |argv: &[String]| Part { argv: argv.to_vec(), feeds: Vec::new(), ..part.clone() };
        // A reader that gets no file may search the whole folder, so it is judged both ways.
        let reading_all = |reader: &[String], names: Vec<String>| {
            let is_safe =
                is_in(READERS, reader.first()?) && !names.iter().any(|name| name.starts_with('-'));
            if is_safe { Some(vec![with(reader), with(&[reader, &names].concat())]) } else { None }
        };
        match part.feeds.as_slice() {
            [] if is_listing(part) => {
                let is_installed = self.is_outside_project(&part.argv[0]);
                if is_installed { Some(vec![with(&[])]) } else { None }
            }
            [] => {
                let (find, action) = part.argv.split_at(exec_index(part)?);
                let [_, reader @ .., file, end] = action else { return None };
                let is_special = |word: &String| word.contains("{}") || word == ";";
                if file != "{}" || !is_in("+ ;", end) || reader.iter().any(is_special) {
                    return None;
                }
                let mut parts = reading_all(reader, self.output(find, &part.dir).await?.items)?;
                parts.push(with(find));
                Some(parts)
            }
            [Feed { source, way: Way::Pipe { is_filtered } }] => {
                let (takes_nuls, reader) = xargs_reader(&part.argv[1..])?;
                let Output { items, has_nuls, .. } = self.output(source, &part.dir).await?;
                let stays_whole = if has_nuls {
                    !is_filtered
                } else {
                    items.iter().all(|name| is_one_word(name))
                };
                if takes_nuls == has_nuls && stays_whole {
                    reading_all(reader, items)
                } else {
                    None
                }
            }
            feeds => {
                let mut argv = part.argv.clone();
                // Going backwards keeps the earlier indices right.
                for Feed { source, way } in feeds.iter().rev() {
                    let Way::Substitution { index, is_quoted } = *way else { return None };
                    let Output { items, has_nuls, is_exact } =
                        self.output(source, &part.dir).await?;
                    let is_plain =
                        |item: &String| is_one_word(item) && !item.contains(['*', '?', '[']);
                    if has_nuls || !items.iter().all(is_plain) {
                        return None;
                    }
                    let is_list = !is_quoted && argv[index] == "$()";
                    match items.as_slice() {
                        [only] if is_exact => argv[index] = argv[index].replace("$()", only),
                        _ if is_exact && is_list => drop(argv.splice(index..=index, items)),
                        _ if is_list && feeds.len() == 1 && index + 1 == argv.len() => {
                            return reading_all(&argv[..index], items);
                        }
                        _ => return None,
                    }
                }
                Some(vec![with(&argv)])
            }
        }
    }

    /// Finds out what a command would print, if it only lists names inside the working directory.
    async fn output(&self, argv: &[String], dir: &Path) -> Option<Output> {
        let part = Part { dir: dir.into(), argv: argv.to_vec(), ..Part::default() };
        let is_inside = |path: &Path| self.boundary.place(path, false) == Place::Inside;
        if !reading(argv)?.searches.is_empty() {
            return None;
        }
        let step = Step::new(part, self.boundary);
        if !is_inside(&step.dir) || !step.named().all(|named| is_inside(&named.path)) {
            return None;
        }
        let words: Vec<&str> = argv.iter().map(String::as_str).collect();
        match words[..] {
            ["pwd"] => {
                Some(Output { items: vec![dir.to_str()?.into()], has_nuls: false, is_exact: true })
            }
            ["find", ref words @ ..] => {
                let has_nuls = ends_names_with_nul(find_roots(words).1)?;
                let (words, dir) = (argv[1..].to_vec(), step.dir);
                let list = move || {
                    found::names(&words.iter().map(String::as_str).collect::<Vec<_>>(), &dir)
                };
                let items = tokio::task::spawn_blocking(list).await.ok()??;
                Some(Output { items, has_nuls, is_exact: false })
            }
            ["git", "merge-base" | "rev-parse", ..] | ["git", "branch", "--show-current"] => {
                self.ask_git(&words[1..], &step.dir, false).await
            }
            ["git", "ls-files", ref rest @ ..] => {
                let is_known = |word: &&str| {
                    !word.starts_with('-') || is_in("-z --cached --exclude-standard --others", word)
                };
                if !rest.iter().all(is_known) {
                    return None;
                }
                self.ask_git(&words[1..], &step.dir, rest.contains(&"-z")).await
            }
            _ => None,
        }
    }

    async fn ask_git(&self, words: &[&str], dir: &Path, has_nuls: bool) -> Option<Output> {
        let env = self.boundary.safe_env(self.env);
        let ran = cxagent_os::git(dir, &env, words, search::MAX_LISTING_BYTES).await.ok()?;
        if ran.dropped > 0 {
            return None;
        }
        let text = String::from_utf8(ran.stdout).ok()?;
        let items = text.split_terminator(if has_nuls { '\0' } else { '\n' });
        let items: Vec<_> = items.take(found::MAX_NAMES + 1).map(Into::into).collect();
        if items.len() > found::MAX_NAMES {
            return None;
        }
        Some(Output { items, has_nuls, is_exact: true })
    }

    /// The agent can edit a program in the project, such as the `pip` of a virtual environment, and
    /// the code that a variable makes a program load.
    fn is_outside_project(&self, program: &str) -> bool {
        let loads_code = |name| self.env.get(name).is_some_and(|value| !value.is_empty());
        if ["PYTHONPATH", "RUBYLIB", "RUBYOPT"].into_iter().any(loads_code) {
            return false;
        }
        let is_ours = |folder: &Path| {
            let is_inside = |file: &Path| file.starts_with(&self.boundary.policy.cwd);
            let file = folder.join(program);
            let may_lead_inside = [folder, &file]
                .into_iter()
                .any(|path| real_path(path).map_or(true, |real| is_inside(&real)));
            folder.is_relative() || (file.exists() && may_lead_inside)
        };
        !self.env.get("PATH").unwrap_or("/bin").split(':').map(Path::new).any(is_ours)
    }
}

pub fn is_listing(part: &Part) -> bool {
    let [program, subcommand, rest @ ..] = part.argv.as_slice() else { return false };
    let is_package = |word: &str| {
        word.starts_with(char::is_alphanumeric)
            && word.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter))
    };
    LISTINGS.contains(&format!("{program} {subcommand}").as_str())
        && rest.iter().all(|word| is_in(LISTING_FLAGS, word) || is_package(word))
}

fn exec_index(part: &Part) -> Option<usize> {
    if part.argv.first()? != "find" {
        return None;
    }
    part.argv.iter().position(|word| word == "-exec")
}

/// Gives `None` if the expression prints names in both ways.
fn ends_names_with_nul(expression: &[&str]) -> Option<bool> {
    let mut actions = Vec::new();
    let mut words = expression.iter();
    while let Some(word) = words.next() {
        if is_find_test(word) {
            words.next();
        } else if is_in("-print -print0", word) {
            actions.push(*word);
        }
    }
    match actions[..] {
        [] | ["-print"] => Some(false),
        ["-print0"] => Some(true),
        _ => None,
    }
}

/// Gives whether `xargs` splits at NULs, and the command that it runs.
fn xargs_reader(mut words: &[String]) -> Option<(bool, &[String])> {
    let mut takes_nuls = false;
    loop {
        let (word, rest) = words.split_first()?;
        words = match word.as_str() {
            "-0" | "--null" => {
                takes_nuls = true;
                rest
            }
            "-r" | "--no-run-if-empty" | "-n1" => rest,
            "-n" => rest.get(1..)?,
            _ => return Some((takes_nuls, words)),
        };
    }
}

/// A name such as `a /etc/passwd` would be split, and its pieces name other files.
fn is_one_word(name: &str) -> bool {
    let splits = |letter: char| letter.is_whitespace() || letter.is_control();
    !name.is_empty() && !name.contains(splits) && !name.contains(['\'', '"', '\\'])
}
