//! The terminal while `top` has it.

use std::io::{self, IsTerminal, Read, Write};

use baton_platform::terminal::RawMode;
use tokio::sync::mpsc::{self, Receiver};

use super::frame::{Line, Size, Tone};

/// The other screen, without a cursor or wrapped lines; and back.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";

/// Dropping it puts the terminal back as it was.
pub struct Screen {
    raw_mode: Option<RawMode>,
    has_colour: bool,
}

impl Screen {
    /// Gives the keys too, if standard input is the terminal.
    pub fn take() -> io::Result<(Self, Receiver<u8>)> {
        let (sender, keys) = mpsc::channel(16);
        let has_colour = std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
        let raw_mode = io::stdin().is_terminal().then(RawMode::enter).transpose()?;
        let screen = Self { raw_mode, has_colour };
        if screen.raw_mode.is_some() {
            std::thread::spawn(move || {
                let mut typed = io::stdin().lock().bytes().map_while(Result::ok);
                typed.try_for_each(|key| sender.blocking_send(key))
            });
        }
        send(ENTER)?;
        Ok((screen, keys))
    }

    pub fn size(&self) -> Size {
        let (rows, columns) = console::Term::stdout().size_checked().unwrap_or((24, 80));
        Size { columns: columns.into(), rows: rows.into() }
    }

    /// Each line is cleared as it is written, since clearing the screen would flicker.
    pub fn paint(&self, lines: &[Line]) -> io::Result<()> {
        let paint = |Line { text, tone }: &Line| {
            let style = match (tone, self.has_colour) {
                (Tone::Critical, true) => "1;31",
                (Tone::Warning, true) => "33",
                (Tone::Good, true) => "32",
                (Tone::Heading | Tone::Critical, _) => "1",
                _ => "0",
            };
            format!("\x1b[2K\x1b[{style}m{text}\x1b[0m")
        };
        send(&format!("\x1b[H{}", Vec::from_iter(lines.iter().map(paint)).join("\r\n")))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = send(LEAVE);
    }
}

fn send(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush())
}
