//! Reads the patch format that OpenAI's models are trained on. `grammar.lark` has its strict form.

use cxagent_core::tool::ToolError;

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const MAX_SECTIONS: usize = 100;

/// What a patch does to one file.
#[derive(Debug, PartialEq)]
pub struct Section {
    pub path: String,
    pub action: Action,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Add(String),
    Delete,
    Update { move_to: Option<String>, hunks: Vec<Hunk> },
}

#[derive(Debug, Default, PartialEq)]
pub struct Hunk {
    /// Lines to find first, one after another, such as a class and then its method.
    pub anchors: Vec<String>,
    pub lines: Vec<Line>,
    pub is_at_end: bool,
}

#[derive(Debug, PartialEq)]
pub enum Line {
    Kept(String),
    Removed(String),
    Added(String),
}

impl Line {
    /// The text of the line in the file as it is.
    pub fn before(&self) -> Option<&str> {
        match self {
            Self::Kept(text) | Self::Removed(text) => Some(text),
            Self::Added(_) => None,
        }
    }

    pub fn after(&self) -> Option<&str> {
        match self {
            Self::Kept(text) | Self::Added(text) => Some(text),
            Self::Removed(_) => None,
        }
    }
}

pub fn parse(patch: &str) -> Result<Vec<Section>, ToolError> {
    let lines: Vec<&str> = patch.trim().lines().collect();
    let body = without_wrapping(&lines)?;
    let mut sections = Vec::new();
    for part in body.chunk_by(|_, next| !is_file_header(next)) {
        // Blank lines may set the sections apart.
        let length = part.iter().rposition(|line| !line.is_empty()).map_or(0, |last| last + 1);
        if let [header, lines @ ..] = &part[..length] {
            sections.push(section(header, lines)?);
        }
    }
    if !(1..=MAX_SECTIONS).contains(&sections.len()) {
        return Err(format!("A patch must have 1 to {MAX_SECTIONS} files.").into());
    }
    Ok(sections)
}

/// Gives the lines between the markers. Models may put a here-document or a fence around those.
fn without_wrapping<'a>(lines: &'a [&'a str]) -> Result<&'a [&'a str], ToolError> {
    let lines = match lines {
        [first, inner @ .., _] if first.contains("<<") || first.starts_with("```") => inner,
        _ => lines,
    };
    match lines {
        [first, body @ .., last] if first.trim() == BEGIN && last.trim_end() == END => Ok(body),
        _ => Err(format!(
            "A patch must start with the line `{BEGIN}` and end with the line `{END}`. If it was \
             cut off, send smaller patches."
        )
        .into()),
    }
}

fn is_file_header(line: &str) -> bool {
    ["*** Add File:", "*** Delete File:", "*** Update File:"]
        .iter()
        .any(|start| line.starts_with(start))
}

fn section(header: &str, lines: &[&str]) -> Result<Section, ToolError> {
    let (kind, path) = header.split_once(':').unwrap_or_default();
    let path = path.trim().to_owned();
    let action = match (kind, lines) {
        ("*** Add File", _) => Action::Add(new_content(lines)?),
        ("*** Delete File", []) => Action::Delete,
        ("*** Delete File", [line, ..]) => return Err(bad_line(line, "A deletion has no lines.")),
        ("*** Update File", _) => update(&path, lines)?,
        _ => {
            let advice = "Start each file with `*** Update File: `, `*** Add File: ` or \
                `*** Delete File: ` and its path.";
            return Err(bad_line(header, advice));
        }
    };
    Ok(Section { path, action })
}

fn new_content(lines: &[&str]) -> Result<String, ToolError> {
    let mut content = String::new();
    for line in lines {
        match line.strip_prefix('+') {
            Some(text) => content += text,
            None if line.is_empty() => {}
            None => return Err(bad_line(line, "Start each line of a new file with `+`.")),
        }
        content.push('\n');
    }
    Ok(content)
}

fn update(path: &str, mut lines: &[&str]) -> Result<Action, ToolError> {
    let mut move_to = None;
    if let [first, rest @ ..] = lines
        && let Some(destination) = first.strip_prefix("*** Move to:")
    {
        move_to = Some(destination.trim().to_owned());
        lines = rest;
    }
    let mut hunks = Vec::new();
    let mut hunk = Hunk::default();
    for (index, line) in lines.iter().enumerate() {
        let precedes_hunk = lines.get(index + 1).is_some_and(|next| next.starts_with("@@"));
        match line.split_at_checked(1) {
            _ if line.starts_with("@@") => {
                if !hunk.lines.is_empty() {
                    hunks.push(std::mem::take(&mut hunk));
                }
                hunk.anchors.extend(anchor(line));
            }
            _ if line.trim_end() == "*** End of File" => hunk.is_at_end = true,
            // Models leave out the space of an empty line, and also set hunks apart by one.
            _ if line.is_empty() && precedes_hunk => {}
            _ if line.is_empty() => hunk.lines.push(Line::Kept(String::new())),
            Some((" ", text)) => hunk.lines.push(Line::Kept(text.into())),
            Some(("-", text)) => hunk.lines.push(Line::Removed(text.into())),
            Some(("+", text)) => hunk.lines.push(Line::Added(text.into())),
            _ => return Err(bad_line(line, "Start each line with a space, `-`, `+` or `@@`.")),
        }
    }
    if !hunk.lines.is_empty() {
        hunks.push(hunk);
    }
    if hunks.is_empty() && move_to.is_none() {
        return Err(format!("The patch has no lines for {path:.200}.").into());
    }
    Ok(Action::Update { move_to, hunks })
}

/// The text after `@@`, without the line numbers that a unified diff has there.
fn anchor(line: &str) -> Option<String> {
    let mut text = line.strip_prefix("@@")?;
    let is_number = |letter: char| letter.is_ascii_digit() || " ,+-".contains(letter);
    if let Some((numbers, rest)) = text.split_once("@@")
        && numbers.chars().all(is_number)
    {
        text = rest;
    }
    let text = text.strip_prefix(' ').unwrap_or(text);
    if text.trim().is_empty() { None } else { Some(text.into()) }
}

fn bad_line(line: &str, advice: &str) -> ToolError {
    format!("The patch has the bad line `{line:.200}`. {advice}").into()
}
