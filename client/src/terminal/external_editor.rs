//! Edits a draft in the user's own editor.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

/// The editor gets the terminal, so call this through `Tty::lend`.
pub async fn edit(draft: &str) -> Result<String> {
    let mut chosen = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| std::env::var(name).ok());
    let editor = chosen.find(|editor| !editor.trim().is_empty()).unwrap_or("vi".into());
    let mut file = tempfile::Builder::new()
        .prefix("cxagent-prompt-")
        .suffix(".md")
        .tempfile()
        .context("can't make a file for the editor")?;
    file.write_all(draft.as_bytes()).context("can't write the file for the editor")?;

    // As for git, the variable is the start of a shell command. The trap keeps that shell from
    // dying of a Ctrl+C that the editor itself survives.
    let line = format!("trap : INT QUIT; {editor} \"$@\"");
    let status = Command::new("/bin/sh").args(["-c", &line, "sh"]).arg(file.path()).status().await;
    let status = status.with_context(|| format!("can't start `{editor}`"))?;
    ensure!(status.code() != Some(127), "`{editor}` was not found; set EDITOR to your editor");
    ensure!(status.success(), "`{editor}` failed ({status})");

    // An editor may have put a new file in the place of ours.
    let bytes = std::fs::read(file.path()).context("can't read what the editor saved")?;
    let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n");
    Ok(text.trim_end_matches('\n').into())
}
