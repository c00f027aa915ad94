//! Writing for people and for programs.
//!
//! Styles reach only a terminal, and heed `NO_COLOR`. Text from a user or a cloud goes through [`Safe`] or [`paint`].

use std::fmt::{Display, Write as _};
use std::io::{self, ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use anyhow::{Context as _, Result};
use clap::ValueEnum;
use plimsoll_controller::text::is_unsafe;
use serde::Serialize;

pub use plimsoll_controller::text::Safe;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const MAGENTA: Style = AnsiColor::Magenta.on_default();

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Yaml,
}

impl Format {
    /// Prints a value whose [`Display`] is its styled text.
    pub fn print(self, value: &(impl Serialize + Display)) -> Result<()> {
        match self {
            Self::Text => finish(write!(anstream::stdout().lock(), "{value}")),
            Self::Json => print_plain(&json(value)?),
            Self::Yaml => {
                let yaml = serde_saphyr::to_string(value)?;
                // JSON is YAML too, and has an escape for every character.
                print_plain(&if yaml.chars().any(|c| c != '\n' && is_unsafe(c)) { json(value)? } else { yaml })
            }
        }
    }
}

pub fn print_plain(text: &str) -> Result<()> {
    finish(io::stdout().lock().write_all(text.as_bytes()))
}

/// Writes to standard error. Lines after the first are indented, so that none can pose as another message.
pub fn complain(message: &str) {
    let lines: Vec<String> = message.lines().map(|line| Safe(line).to_string()).collect();
    // There is nowhere left to report a failure to.
    let _ = writeln!(anstream::stderr().lock(), "{} {}", paint(RED.bold(), "plimsoll:"), lines.join("\n  "));
}

/// A reader that has seen enough, such as `head`, is no failure.
fn finish(written: io::Result<()>) -> Result<()> {
    match written.and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

fn json(value: &impl Serialize) -> Result<String> {
    let mut text = String::new();
    for c in serde_json::to_string_pretty(value)?.chars() {
        if c != '\n' && is_unsafe(c) { write!(text, "\\u{:04x}", u32::from(c))? } else { text.push(c) }
    }
    Ok(text + "\n")
}

/// [`Safe`] text in a style.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", Safe(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "é\u{1b}[2J\n\u{9b}\u{202e}";

    #[test]
    fn text_cannot_command_the_terminal() {
        assert_eq!(Safe(HOSTILE).to_string(), r"é\u{1b}[2J\n\u{9b}\u{202e}");
    }

    #[test]
    fn json_escapes_the_same_and_loses_nothing() {
        let text = json(&HOSTILE).unwrap();
        assert!(!text.trim_end().chars().any(is_unsafe), "{text:?}");
        assert_eq!(serde_json::from_str::<String>(&text).unwrap(), HOSTILE);
    }
}
