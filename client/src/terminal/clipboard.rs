//! The desktop's clipboard, through the programs of Wayland and X11.

use std::io::{Cursor, ErrorKind};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use image::codecs::bmp::BmpDecoder;
use image::codecs::png::PngEncoder;
use image::{DynamicImage, ImageDecoder, Limits};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::images;
use super::widget::Image;

/// The program that owns the clipboard has to answer, and may hang.
const TIMEOUT: Duration = Duration::from_secs(5);
/// WSL offers a screenshot of Windows only as this.
const BMP: &str = "image/bmp";
/// The best comes first.
const IMAGE_TYPES: [&str; 5] = ["image/png", "image/jpeg", "image/webp", "image/gif", BMP];

/// The commands that reach one kind of clipboard.
struct Desktop {
    package: &'static str,
    list_types: &'static [&'static str],
    read_text: &'static [&'static str],
    /// The type follows.
    read_type: &'static [&'static str],
    write: &'static [&'static str],
}

const WAYLAND: Desktop = Desktop {
    package: "wl-clipboard",
    list_types: &["wl-paste", "--list-types"],
    read_text: &["wl-paste", "--no-newline", "--type", "text"],
    read_type: &["wl-paste", "--no-newline", "--type"],
    write: &["wl-copy"],
};

const X11: Desktop = Desktop {
    package: "xclip",
    list_types: &["xclip", "-selection", "clipboard", "-out", "-target", "TARGETS"],
    read_text: &["xclip", "-selection", "clipboard", "-out"],
    read_type: &["xclip", "-selection", "clipboard", "-out", "-target"],
    write: &["xclip", "-selection", "clipboard", "-in"],
};

pub enum Content {
    Image(Image),
    Text(String),
}

pub async fn read() -> Result<Content> {
    timeout(TIMEOUT, Desktop::find()?.read()).await.context("it didn't answer in time")?
}

pub async fn write(text: &str) -> Result<()> {
    timeout(TIMEOUT, Desktop::find()?.write(text)).await.context("it didn't answer in time")?
}

impl Desktop {
    fn find() -> Result<&'static Self> {
        let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        if is_set("WAYLAND_DISPLAY") {
            Ok(&WAYLAND)
        } else if is_set("DISPLAY") {
            Ok(&X11)
        } else {
            bail!(
                "there is no desktop here (WAYLAND_DISPLAY and DISPLAY are not set, as under SSH)"
            )
        }
    }

    async fn read(&self) -> Result<Content> {
        let offered = self.output(self.list_types).await?;
        let offered = String::from_utf8_lossy(&offered);
        let is_offered = |wanted: &&str| offered.lines().any(|kind| kind.trim() == *wanted);
        let Some(kind) = IMAGE_TYPES.into_iter().find(is_offered) else {
            let text = self.output(self.read_text).await?;
            return Ok(Content::Text(String::from_utf8(text).context("it has no text or image")?));
        };
        let bytes = self.output(&[self.read_type, &[kind]].concat()).await?;
        let image = if kind == BMP {
            images::copied("image/png", &to_png(&bytes).context("its BMP image is damaged")?)
        } else {
            images::copied(kind, &bytes)
        };
        Ok(Content::Image(image?))
    }

    /// The program leaves a process behind that serves the text, so its output can't be awaited.
    async fn write(&self, text: &str) -> Result<()> {
        let mut child = self.spawn(self.write, Stdio::piped(), Stdio::null)?;
        if let Some(mut input) = child.stdin.take() {
            input.write_all(text.as_bytes()).await?;
        }
        let status = child.wait().await?;
        ensure!(status.success(), "{} failed ({status})", self.write[0]);
        Ok(())
    }

    async fn output(&self, words: &[&str]) -> Result<Vec<u8>> {
        let output = self.spawn(words, Stdio::null(), Stdio::piped)?.wait_with_output().await?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{} says: {}", words[0], complaint.trim());
        Ok(output.stdout)
    }

    fn spawn(&self, words: &[&str], input: Stdio, output: fn() -> Stdio) -> Result<Child> {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).stdin(input).stdout(output()).stderr(output());
        // In a group of its own, what serves a copied text outlasts this terminal's window.
        command.process_group(0).kill_on_drop(true).spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound => anyhow!("{} is missing; install {}", words[0], self.package),
            _ => anyhow!("can't start {}: {error}", words[0]),
        })
    }
}

/// The fourth channel of a copied bitmap is often all zero, so it is dropped.
fn to_png(bmp: &[u8]) -> Result<Vec<u8>> {
    let decoder = BmpDecoder::new(Cursor::new(bmp))?;
    Limits::default().reserve(decoder.total_bytes())?;
    let mut png = Vec::new();
    DynamicImage::from_decoder(decoder)?
        .into_rgb8()
        .write_with_encoder(PngEncoder::new(&mut png))?;
    Ok(png)
}
