//! Programs that start another, such as `uv run`. A proposed rule must also fix that other one.

/// The words that come before the program that is started.
const RUNNERS: [&str; 19] = [
    "bun x",
    "bundle exec",
    "bunx",
    "hatch run",
    // Without `--`, npm takes later flags for its own, and `-c` runs any text.
    "npm exec --",
    "npx",
    "pdm run",
    "pipenv run",
    "pipx run",
    "pixi run",
    "pnpm dlx",
    "pnpm exec",
    "poetry run",
    "python -m",
    "rye run",
    "uv run",
    "uvx",
    "yarn dlx",
    "yarn exec",
];
/// The runners' flags that take no value, and those that take one.
const SWITCHES: &str = "-- --all-extras --bun --frozen --locked --no-install --no-sync --offline \
                        --quiet --yes -q -y";
const OPTIONS: &str = "--extra --group --python --with";
/// Tools that test, check or format whatever their arguments name. Another program may be a runner
/// itself, as `coverage` and `cross-env` are.
const TOOLS: &str = "ava basedpyright black compileall doctest eslint flake8 isort jest mocha mypy \
    oxlint prettier py_compile pylint pyright pytest rspec rubocop stylelint tsc unittest vitest vue-tsc";
/// Tools whose subcommand says what they do.
const SUBCOMMANDS: [&str; 16] = [
    "biome check",
    "biome format",
    "biome lint",
    "django test",
    "next build",
    "next lint",
    "pip install",
    "pip list",
    "pip show",
    "playwright test",
    "rails test",
    "rake test",
    "ruff check",
    "ruff format",
    "ty check",
    "vite build",
];

/// Gives the command that a runner starts. `name` is the program's, without folder and version.
pub fn started<'a>(name: &str, argv: &'a [String]) -> Option<&'a [String]> {
    let mut rest = RUNNERS.iter().find_map(|runner| after(runner, name, argv))?;
    loop {
        rest = match rest {
            [flag, others @ ..] if is_in(SWITCHES, flag) => others,
            [flag, _, others @ ..] if is_in(OPTIONS, flag) => others,
            _ => return Some(rest),
        };
    }
}

/// Says how many first words of a command name a known tool, whose other arguments may vary.
pub fn words_of_tool(name: &str, argv: &[String]) -> Option<usize> {
    if is_in(TOOLS, name) {
        Some(1)
    } else if SUBCOMMANDS.iter().any(|tool| after(tool, name, argv).is_some()) {
        Some(2)
    } else {
        None
    }
}

/// Gives the rest of a command that starts with these words.
fn after<'a>(start: &str, name: &str, argv: &'a [String]) -> Option<&'a [String]> {
    let start: Vec<_> = start.split(' ').collect();
    let (first, rest) = argv.split_at_checked(start.len())?;
    if start[0] == name && start[1..] == first[1..] { Some(rest) } else { None }
}

pub fn is_in(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}
